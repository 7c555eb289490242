#!/bin/sh
# Installs, through the system's package manager, those of the named programs that are missing.
# The tests start their own servers, so the packages' services are neither started nor enabled.
set -eu
PATH="$PATH:/usr/sbin:/sbin$(printf ':%s' /usr/lib/postgresql/*/bin)"

for manager in apt-get dnf pacman apk brew ""; do
    command -v "$manager" >/dev/null && break
done

packages=""
for program in "$@"; do
    command -v "$program" >/dev/null && continue
    [ "$program" = docker-compose ] && docker compose version >/dev/null 2>&1 && continue
    case "$manager:$program" in
        apt-get:redis-server) package=redis-server ;;
        apt-get:chromedriver) package=chromium-driver ;;
        apk:chromedriver) package=chromium-chromedriver ;;
        pacman:chromedriver) package=chromium ;;
        apk:systemd-analyze | brew:systemd-analyze) continue ;;
        dnf:initdb) package=postgresql-server ;;
        *:initdb) package=postgresql ;;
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
sudo=""
if [ "$(id -u)" != 0 ] && [ "$manager" != brew ]; then
    if ! command -v sudo >/dev/null; then
        echo "The tests need:$packages. There is no sudo, so run this as root: sh $0 $*" >&2
        exit 1
    fi
    sudo=sudo
fi
echo "The tests need:$packages. Installing with $manager."

# Of these managers only apt starts what it installs, and only a policy-rc.d holds it back.
install_with_apt() {
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap '$sudo rm -f $policy' EXIT
        trap 'exit 1' HUP INT TERM
        printf '#!/bin/sh\nexit 101\n' | $sudo tee $policy >/dev/null
        $sudo chmod 755 $policy
    fi
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
    command -v systemctl >/dev/null || return 0
    for package in "$@"; do
        case $package in nginx | caddy | redis-server | postgresql) $sudo systemctl --quiet disable "$package" ;; esac
    done
}

# shellcheck disable=SC2086
case $manager in
    apt-get) install_with_apt $packages ;;
    dnf) $sudo dnf install -y $packages ;;
    pacman) $sudo pacman -S --noconfirm --needed $packages ;;
    apk) $sudo apk add $packages ;;
    brew) brew install $packages ;;
esac
