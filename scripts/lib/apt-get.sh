# shellcheck shell=sh disable=SC2086,SC2154 # $install and lists of packages are split into words
# Installing on Debian and Ubuntu.

install_packages() {
	[ -n "${lists_are_fresh-}" ] || as_root $refresh || say "warning: \`$refresh\` failed, so the package lists may be old"
	lists_are_fresh=yes
	if ! plan=$(simulate "$@"); then
		install_around_conflict "apt cannot install them:$NEWLINE$plan" "$@"
	elif [ -n "$(removed_by "$plan")" ]; then
		install_around_conflict "set-up never removes a package, and apt would remove: $(removed_by "$plan")" "$@"
	else
		announce_and_install "$@"
	fi
}

# A package from backports, such as qemu-utils or libelf1, does not go with its relatives in the
# release itself. Only those relatives are then taken from backports.
#
# usage: install_around_conflict OBSTACLE PACKAGE...
install_around_conflict() {
	obstacle=$1
	shift
	ordinary='' conflicting=''
	for package; do
		if removes_nothing "$package"; then
			ordinary="$ordinary $package"
		else
			conflicting="$conflicting $package"
		fi
	done
	backports=$codename-backports
	if [ -z "$conflicting" ] || ! removes_nothing $ordinary || ! read_suite "$backports" ||
		! removes_nothing -c "$private/apt.conf" -t "$backports" $conflicting; then
		fail "$obstacle${NEWLINE}Install versions of${conflicting:-$ordinary} that go with what you have," \
			"then run make again."
	fi
	say "Taking$conflicting from $backports, to go with what is installed"
	[ -z "$ordinary" ] || announce_and_install $ordinary
	announce_and_install -c "$private/apt.conf" -t "$backports" $conflicting
}

announce_and_install() {
	name_upgrades "$(simulate "$@" | sed -n 's/^Inst \([^ ]*\) \[\([^]]*\)\] (\([^ ]*\).*/\1 \2 -> \3/p')"
	run_install "$@"
}

removes_nothing() {
	plan=$(simulate "$@") && [ -z "$(removed_by "$plan")" ]
}

removed_by() {
	printf '%s\n' "$1" | sed -n 's/^Remv \([^ ]*\).*/\1/p' | paste -s -d ' ' -
}

# `--remove` undoes `--no-remove`, with which apt would not say what is in the way.
simulate() {
	LC_ALL=C $install --simulate --remove "$@" 2>&1
}
