#!/bin/sh
# The guest's half of debian.bats.
set -eux
cd /opt

# What the packages depend on is unpacked here, but dpkg has no record of it.
dpkg --install --force-depends ./*.deb
systemctl start cyclestatd
su alice -c 'cd /tmp && /opt/cc /opt/app.c -lcyclestat && ./a.out && cyclestatctl dump'

test "$(systemctl is-enabled cyclestat-serve)" = disabled
test "$(systemctl is-active cyclestat-serve)" = inactive

dpkg --purge --force-depends cyclestatd
test "$(systemctl is-active cyclestatd)" = inactive
