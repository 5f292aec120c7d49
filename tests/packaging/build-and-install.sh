#!/bin/bash
# Builds the Debian packages with what debian/control names, installs them, and uses them.
# It changes the system, so it is for tests/debian13.sh.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

work=$(mktemp -d /tmp/cyclestat.XXXXXX)
trap 'dpkg --purge cyclestatd libcyclestat-dev libcyclestat0; rm -rf "$work"' EXIT
mkdir "$work/source"
tar -c --exclude ./build . | tar -x -C "$work/source"
cd "$work/source"

apt-get -qq build-dep --no-install-recommends ./ >/dev/null
DEB_BUILD_OPTIONS="nocheck noautodbgsym noopt terse parallel=$(nproc)" dpkg-buildpackage --no-sign -b
dpkg --install ../*.deb
dpkg --listfiles cyclestatd | grep -x /usr/lib/systemd/system/cyclestatd.service
tests/packaging/main-job.sh
