#include "gpuresvd/api/prices.h"

#include "common/base/refusal.h"
#include "gpuresvd/api/views.h"

#include <algorithm>
#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr Duration time_to_confirm = 2min;

} // namespace

Json with_price(Json answer, const Arguments& given, const PriceAfter& price_after) {
    const Su price = price_after(0s);
    // Both are compared and named as answers give them, because two rounded prices could read the same.
    if (const auto most = given.amount("max_price"); most && to_number(price) > *most)
        throw denied("price_too_high",
                     fmt::format("The price is now {} SU, and you agreed to at most {} SU. Nothing was changed.",
                                 to_number(price), *most));
    answer.set("price", su_json(price));
    if (given.flag("dry_run")) {
        Su highest = price;
        for (Duration delay = 1s; delay <= time_to_confirm; ++delay)
            highest = std::max(highest, price_after(delay));
        answer.set("max_price", su_json(highest));
    }
    return answer;
}

Json with_price(Json answer, const Arguments& given, Su price) {
    return with_price(std::move(answer), given, [price](Duration) { return price; });
}

} // namespace gpuresv
