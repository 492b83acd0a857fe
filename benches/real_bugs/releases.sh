#!/usr/bin/env bash
# Lays out, in the folder that it is given, the upstream releases that Debian 12 ships of the projects in bugs.json,
# each with a compile_commands.json. Nothing is built. Needs root; about two minutes.
set -euo pipefail
labels=$(cd "$(dirname "$0")" && pwd)
out=$(realpath -m "${1:?name a folder for the releases}")
# shellcheck source=benches/real_bugs/recipes.sh
. "$labels/recipes.sh"
packages=(gcc g++ make cmake python3 pkg-config autoconf automake libtool libevent-dev libncurses-dev zlib1g-dev
  libbz2-dev liblzma-dev libzstd-dev liblz4-dev libssl-dev libxml2-dev libacl1-dev)
apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}" >/dev/null

# Source packages get lists of their own, so that the machine's stay as they are.
mkdir -p "$out"/.apt/{lists,cache/archives}/partial && cd "$out/.apt"
mirror=$(apt-get indextargets --format "\$(REPO_URI)" 'Label: Debian' | sed -n 1p)
echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm main" > sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o APT::Sandbox::User=root)
"${apt[@]}" update

for name in $(python3 -c 'import json, sys; print(*json.load(sys.stdin)["projects"])' < "$labels/bugs.json"); do
  [ -f "$out/$name/compile_commands.json" ] && continue
  "${apt[@]}" source --download-only "$name" >/dev/null
  mkdir -p "$out/$name"
  tar -xf "$(find . -maxdepth 1 -name "${name}_*.orig.tar.*" ! -name '*.asc')" --strip-components=1 -C "$out/$name"
  (cd "$out/$name" && "recipe_${name//-/_}") > "$name.log" 2>&1 || { echo "$name does not configure: see $PWD/$name.log"; exit 1; }
done
ls "$out"
