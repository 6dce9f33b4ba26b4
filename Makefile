BUILD ?= build

.PHONY: all
all: configure
	ninja -C $(BUILD) locus

# Meson lists the sources when it configures, so it runs again when the list changes.
.PHONY: configure
configure:
	@test -f $(BUILD)/build.ninja || meson setup $(BUILD) $(MESON_FLAGS)
	@tools/list-sources src tests/unit >$(BUILD)/sources.new
	@cmp -s $(BUILD)/sources.new $(BUILD)/sources || meson setup --reconfigure $(BUILD) >/dev/null
	@mv $(BUILD)/sources.new $(BUILD)/sources
