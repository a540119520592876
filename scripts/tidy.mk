# Read after the generated Makefile, so that clang-tidy gets the build's own sources and flags.

tidy_targets := $(addprefix tidy/,$(sort $(filter-out src/web/embedded.c,$(filter %.c,$(SOURCES)))))
# The include paths that single programs add
tidy_includes := $(sort $(filter -I%,$(foreach name,$(filter %_CPPFLAGS,$(.VARIABLES)),$($(name)))))

# Paths to follow in each function. The default of 225,000 makes the check take ten minutes.
analyzer_budget := -Xclang -analyzer-config -Xclang max-nodes=20000

.PHONY: tidy $(tidy_targets)
tidy: $(tidy_targets)

# Without carets, clang does not count the warnings that it hid in system headers.
$(tidy_targets): tidy/%:
	clang-tidy --quiet $(abs_top_srcdir)/$* -- -std=gnu11 -fno-caret-diagnostics $(analyzer_budget) \
		$(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(tidy_includes) $(JDK_CPPFLAGS) $(CPPFLAGS)
