#!/bin/sh
# Unpacks Debian's Exim into the folder given, for the tests: SPAMD_TEST_EXIM names that folder.
# It cannot be installed, because its package conflicts with Postfix's.
set -eu
mkdir -p "$1"
cd "$1"
libraries=$(apt-cache depends --important exim4-daemon-heavy | awk '/Depends: lib/ { print $2 }')
missing=
for library in $libraries; do
    dpkg-query -W -f '${Status}' "$library" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $library"
done
# shellcheck disable=SC2086
[ -z "$missing" ] || DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $missing
apt-get -o APT::Sandbox::User=root download exim4-daemon-heavy
dpkg -x exim4-daemon-heavy_*.deb .
rm exim4-daemon-heavy_*.deb
chmod u-s usr/sbin/exim4
# The name is compiled in, and Exim does not start without it.
id Debian-exim >/dev/null 2>&1 ||
    useradd --system --user-group --home-dir /nonexistent --shell /usr/sbin/nologin Debian-exim
