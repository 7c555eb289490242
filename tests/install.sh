#!/bin/sh
# Installs, through the system's package manager, those of the named programs that are missing.
set -eu
PATH="$PATH:/usr/sbin"

for manager in apt-get dnf pacman apk brew ""; do
    command -v "$manager" >/dev/null && break
done

packages=""
for program in "$@"; do
    command -v "$program" >/dev/null && continue
    case "$manager:$program" in
        apt-get:redis-server) package=redis-server ;;
        apt-get:chromedriver) package=chromium-driver ;;
        *:redis-server) package=redis ;;
        *:systemd-analyze) package=systemd ;;
        *) package=$program ;;
    esac
    packages="$packages $package"
done
[ -n "$packages" ] || exit 0

if [ -z "$manager" ]; then
    echo "The tests need:$packages. No known package manager was found, so install them yourself." >&2
    exit 1
fi
echo "The tests need:$packages. Installing with $manager."
sudo=""
[ "$(id -u)" = 0 ] || sudo=sudo
# shellcheck disable=SC2086
case $manager in
    apt-get) $sudo apt-get update -qq && $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $packages ;;
    dnf) $sudo dnf install -y $packages ;;
    pacman) $sudo pacman -S --noconfirm $packages ;;
    apk) $sudo apk add $packages ;;
    brew) brew install $packages ;;
esac
