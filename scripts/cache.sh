# shellcheck shell=bash
# Sourced by the other scripts: installs a thing once into the user's cache.

cache=${XDG_CACHE_HOME:-${HOME:?set HOME or XDG_CACHE_HOME}/.cache}/ftnet

say() { printf 'ftnet: %s\n' "$*" >&2; }

die() {
	say "$@"
	exit 1
}

# install_once FOLDER COMMAND... runs COMMAND to fill FOLDER, unless an earlier run finished.
# A conda environment cannot be moved into place, so a mark written last tells a whole one.
install_once() {
	local folder=$1
	shift
	[ -e "$folder/.complete" ] && return
	mkdir -p "$cache"
	(
		if command -v flock >/dev/null; then flock 9; fi
		[ -e "$folder/.complete" ] && exit
		rm -rf "$folder"
		"$@" >&2 9>&- && touch "$folder/.complete"
	) 9>"$folder.lock"
}

# conda_tool prints the first of the three that is installed. Shell set-ups hide them in variables.
conda_tool() {
	local tool
	for tool in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
		command -v "$tool" && return
	done
	return 1
}

# conda_create FOLDER PACKAGE...
conda_create() {
	local folder=$1 tool
	shift
	if ! tool=$(conda_tool); then
		say "micromamba, mamba or conda is needed to install $*"
		return 1
	fi
	say "installing $1 into $folder with ${tool##*/} (once)"
	"$tool" create --yes --quiet --prefix "$folder" --channel conda-forge --override-channels "$@"
}
