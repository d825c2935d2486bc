# shellcheck shell=sh disable=SC2086,SC2154 # $install is split into words
# Installing on Fedora. dnf stops at a conflict, but no option keeps it from removing a package that
# a new one obsoletes, so its plan is read first.

install_packages() {
	# --assumeno outranks --assumeyes. dnf prints its plan, and fails for having been told no.
	plan=$(as_root env LC_ALL=C $install --assumeno "$@" 2>&1) || true
	removed=$(planned remove | paste -s -d ' ' -)
	[ -z "$removed" ] || fail "set-up never removes a package, and dnf would remove: $removed${NEWLINE}If that is fine," \
		"run this yourself, then run make again: $install $*"
	name_upgrades "$(planned upgrade)"
	run_install "$@"
}

# usage: planned upgrade|remove
planned() {
	printf '%s\n' "$plan" | read_plan | sed -n "s/^$1 //p"
}

# Under a heading, each package has a line, and then one for each package that it replaces. dnf 5
# says that of its own older version too.
read_plan() {
	action='' package=''
	while IFS= read -r line; do
		name=${line#"${line%%[! ]*}"}
		case $line in
		Upgrading*:) action=upgrade ;;
		Removing*:) action=remove ;;
		[!\ ]*) action='' ;;
		\ [!\ ]*)
			package=${name%% *}
			echo "$action $package"
			;;
		*\ replacing\ *)
			printf '%s\n' "$name" | { read -r _ old _ && { [ "$old" = "$package" ] || echo "remove $old"; }; }
			;;
		esac
	done
}
