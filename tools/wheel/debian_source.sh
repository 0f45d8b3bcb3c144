# shellcheck shell=bash
# For scripts that build a library from the source of Debian's package, and so with Debian's security updates.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# It needs no root, and leaves the system's package lists alone.
enter_source_of() {
  cd "$scratch" || exit
  mkdir -p lists/partial
  # shellcheck disable=SC2016 # apt expands these
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' | sort -u >sources.list
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=/nonexistent
    -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" source "$1"
  cd "$1"-*/ || exit
}

# install_with_notice FOLDER LICENCE OPTIONS, for a source that is configured with --prefix="$scratch/installed".
# The folder appears only when it is whole.
install_with_notice() {
  make --silent --jobs "$(nproc)" install >make.txt 2>&1 || { tail make.txt >&2 && exit 1; }
  sed -i "s|$scratch/installed|$1|" "$scratch"/installed/lib/pkgconfig/*.pc
  {
    echo "From Debian's source package $(dpkg-parsechangelog -S Source) $(dpkg-parsechangelog -S Version)."
    echo "It is configured with $3."
    cat "$2"
  } >"$scratch/installed/NOTICE"
  mv "$scratch/installed" "$1"
}
