// What a change costs, and the most that its caller has agreed to pay.
#pragma once

#include "common/charges/su.h"
#include "gpuresvd/api/arguments.h"

#include <functional>

namespace gpuresv {

// The price of a change if it is made `delay` from now, and only the clock has moved meanwhile.
using PriceAfter = std::function<Su(Duration delay)>;

// Adds `price` to the answer of a change, and refuses the change if that is above the argument `max_price`. A dry run
// also gets the `max_price` to send, which leaves people time to read a price that rises with the clock.
Json with_price(Json answer, const Arguments& given, const PriceAfter& price_after);
// For a price that the clock cannot raise.
Json with_price(Json answer, const Arguments& given, Su price);

} // namespace gpuresv
