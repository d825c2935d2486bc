# shellcheck shell=sh disable=SC2086,SC2154 # $install is split into words
# Installing on Arch. Under --noconfirm, pacman declines to remove a conflicting package and stops.
# The lists are not refreshed: without a full upgrade, that would leave a system that Arch does not
# support.

install_packages() {
	plan=$($install --print --print-format %n "$@") ||
		fail "pacman cannot install $*. If its lists are old, run \`pacman -Syu\` first."
	# shellcheck disable=SC2046 # one word a package
	name_upgrades "$(only_installed $(printf '%s\n' "$plan" | sed '/^::/d'))"
	run_install "$@"
}

only_installed() {
	installed=$(pacman --query --quiet)
	for package; do
		if is_among "$package" "$installed"; then echo "$package"; fi
	done
}
