#!/bin/sh
# Installs the Node peers, and prints the path of a Node that can run them.
set -eu
cd "$(dirname "$0")"

new_enough() {
	"$1" -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(a > 22 || (a === 22 && b >= 18) ? 0 : 1)' 2>/dev/null
}

cache=${XDG_CACHE_HOME:-$HOME/.cache}/stint-bench/node
if new_enough node; then
	node=$(command -v node)
else
	node=$cache/bin/node
	if ! new_enough "$node"; then
		if ! command -v micromamba >/dev/null; then
			echo "Graphile Worker and pg-boss need Node 22.18 or later: put it on PATH, or install micromamba and run this again." >&2
			echo "To leave them out: make bench BENCH='-systems stint,stint-defaults,river,bare'" >&2
			exit 1
		fi
		micromamba create -q -y -p "$cache" --override-channels -c conda-forge nodejs=24 >&2
	fi
fi

if ! [ node_modules/.package-lock.json -nt package-lock.json ]; then
	PATH=$(dirname "$node"):$PATH npm ci --no-audit --no-fund >&2
fi
echo "$node"
