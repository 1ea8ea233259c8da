# For MAKEFILES: compiles each folder's C++ files as one, as contrib/lint checks them, in about a third of the time.
# These stay apart, because the plugins must not get the libraries that some of their files need.
apart = common/api/% common/config/% common/store/% common/slurm/%
by_folder = $(filter $(apart),$(1)) $(sort $(patsubst %,whole/%folder.o,$(dir $(filter-out $(apart),$(1)))))

override libcommon_a_OBJECTS = $(call by_folder,$(am_libcommon_a_OBJECTS))
override bin_gpuresv_OBJECTS = $(call by_folder,$(am_bin_gpuresv_OBJECTS))
override bin_gpuresvd_OBJECTS = $(call by_folder,$(am_bin_gpuresvd_OBJECTS)) $(nodist_bin_gpuresvd_OBJECTS)

whole/%/folder.o: Makefile
	$(AM_V_CXX)mkdir -p $(@D) && printf '#include "%s"\n' $(wildcard $(srcdir)/$*/*.cpp) >$(@D)/folder.cpp && \
		$(CXXCOMPILE) -Wno-subobject-linkage -MD -MP -c -o $@ $(@D)/folder.cpp
-include $(wildcard whole/*/folder.d whole/*/*/folder.d)
