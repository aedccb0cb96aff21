# Turns Debian's unpacked packages into an installed system. The packages are in /lab/input.
set -e
export DEBIAN_FRONTEND=noninteractive
cd /lab/input
touch /var/lib/dpkg/status
ln -s mawk /usr/bin/awk
for folder in doc info locale man; do
    echo "path-exclude /usr/share/$folder/*"
done >/etc/dpkg/dpkg.cfg.d/slim
mkdir -p /usr/share/man/man1 /usr/share/man/man7

# Install these first, because the install scripts of the other packages depend on them.
for package in base-passwd base-files dpkg libc6 perl-base mawk debconf; do
    dpkg --force-depends --install "$package.deb"
done
dpkg --force-depends --unpack ./*.deb
dpkg --force-depends --configure --pending

# Use Debian's public URL, since the URL of the user's mirror may contain a password.
echo "deb http://deb.debian.org/debian bookworm main" >/etc/apt/sources.list
