package e2e

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A fileSystem says how to make one. Its commands are for sh, with $device and
// $mount; if it is served, $device is the server's directory on ext4.
type fileSystem struct {
	name, format, attach string
	serve                func(v *volume)
	// bypasses says that --cache bypass must find damage, and without a warning.
	// Elsewhere a warning will do.
	bypasses bool
	// plainModes, after attach, keeps every file from being shown as executable.
	plainModes string
	leastSize  int64 // of its medium, if that is more than a few megabytes
	more       map[string]func(*volume)
}

const smbMount = "mount -t cifs //127.0.0.1/share $mount -o ip=127.0.0.1,user=guest,pass=,vers=3.0"

var fileSystems = []fileSystem{
	{name: "ext4", format: "/sbin/mke2fs -qt ext4 $device", attach: "mount -t ext4 $device $mount", bypasses: true},
	{name: "xfs", format: "mkfs.xfs -q $device", attach: "mount -t xfs $device $mount", bypasses: true, leastSize: mediumSize},
	{name: "btrfs", format: "mkfs.btrfs -q $device", attach: "mount -t btrfs $device $mount", bypasses: true, leastSize: 128 << 20},
	{name: "btrfs-zstd", format: "mkfs.btrfs -q $device", attach: "mount -t btrfs -o compress=zstd $device $mount", bypasses: true, leastSize: 128 << 20},
	{name: "vfat", format: "/sbin/mkfs.fat $device", attach: "mount -t vfat $device $mount", plainModes: " -o fmask=0133", bypasses: true},
	{name: "exfat", format: "mkfs.exfat $device", attach: "mount -t exfat $device $mount", plainModes: " -o fmask=0133", bypasses: true,
		more: map[string]func(*volume){"undefined tail": (*volume).undefinedTail}},
	{name: "ntfs-3g", format: "mkntfs -qFf $device", attach: "ntfs-3g $device $mount", plainModes: " -o fmask=0133"},
	{name: "overlayfs", serve: func(v *volume) { v.sh("mkdir $device/lower $device/upper $device/work") },
		attach: "mount -t overlay -o lowerdir=$device/lower,upperdir=$device/upper,workdir=$device/work overlay $mount"},
	{name: "nfs", serve: (*volume).serveNFS, attach: "mount -t nfs4 -o vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1 127.0.0.1:/ $mount",
		more: map[string]func(*volume){"acl": (*volume).serverACL}},
	{name: "smb", serve: (*volume).serveSMB, attach: smbMount, plainModes: ",file_mode=0644",
		more: map[string]func(*volume){"acl": (*volume).serverACL, "emulated links": (*volume).emulatedLinks, "uncached input": (*volume).uncachedInput}},
}

// A volume is a mounted file system, whose medium is a file that lies below all of
// its caches. Its place is the mount point.
type volume struct {
	place
	fileSystem
	medium, device string
	loop, plugged  string // the loop device, and the file that it has
}

const mediumSize = 320 << 20

// newVolume takes a function that gives a path to use in the medium's place, or nil.
func newVolume(t *testing.T, f fileSystem, size int64, through func(outside place, medium string) string) *volume {
	outside := newPlace(t)
	v := &volume{place: place{t, outside.path("mount")}, fileSystem: f, medium: outside.path("medium")}
	check(t, errors.Join(os.Mkdir(v.dir, 0o755), os.WriteFile(v.medium, nil, 0o600), os.Truncate(v.medium, size)))
	v.loop = v.sh("device=$(losetup -f) && losetup $device " + v.medium + " && echo $device")
	v.device, v.plugged = v.loop, v.medium
	v.sh(cmp.Or(f.format, "/sbin/mke2fs -qt ext4 -m 0 $device"))
	if through != nil {
		v.plugged = through(outside, v.medium)
		v.plugIn(v.plugged)
	}
	t.Cleanup(func() { v.script("losetup -d " + v.loop).Run() })
	if f.serve != nil {
		served := outside.path("served")
		v.sh(fmt.Sprintf("mkdir %[1]s && mount -t ext4 $device %[1]s && chmod 777 %[1]s", served))
		t.Cleanup(func() { unix.Unmount(served, unix.MNT_DETACH) })
		v.device = served
		f.serve(v)
	}
	v.await("the mount", func() bool { return v.script(f.attach).Run() == nil })
	t.Cleanup(func() { unix.Unmount(v.dir, unix.MNT_DETACH) })
	return v
}

func (v *volume) script(text string) *exec.Cmd {
	c := exec.Command("sh", "-c", text)
	c.Env = append(os.Environ(), "device="+v.device, "mount="+v.dir)
	c.WaitDelay = time.Second
	return c
}

func (v *volume) sh(text string) string {
	v.Helper()
	out, err := v.script(text).CombinedOutput()
	if err != nil {
		v.Fatalf("%s: %v\n%s", text, err, out)
	}
	return strings.TrimSpace(string(out))
}

// daemon runs a server until the test's end.
func (v *volume) daemon(text string) {
	c, said := v.script(text), new(lockedBuffer)
	c.Stdout, c.Stderr, c.SysProcAttr = said, said, &unix.SysProcAttr{Setsid: true}
	check(v, c.Start())
	v.Cleanup(func() {
		unix.Kill(-c.Process.Pid, unix.SIGKILL)
		c.Wait()
		if v.Failed() {
			v.Logf("the server said %.500q", said)
		}
	})
}

func (v *volume) serveNFS() {
	v.sh(`/sbin/modprobe -a nfsd nfsv4 && mount -t nfsd nfsd /proc/fs/nfsd && mkdir -p /var/lib/nfs/v4recovery && touch /var/lib/nfs/etab &&
		exportfs -i -o rw,fsid=0,no_root_squash,no_subtree_check,insecure 127.0.0.1:$device`)
	v.Cleanup(func() { v.script("exportfs -ua; echo 0 >/proc/fs/nfsd/threads; umount /proc/fs/nfsd").Run() })
	v.daemon("exec rpc.mountd --foreground -N 2 -N 3")
	v.sh("cd /proc/fs/nfsd && echo -3 >versions && echo 10 >nfsv4gracetime && echo tcp 2049 >portlist && echo 4 >threads && echo Y >v4_end_grace")
}

func (v *volume) serveSMB() {
	v.sh("/sbin/modprobe -a cifs nls_utf8 cmac ccm gcm && mkdir -p /run/samba /var/lib/samba/private /var/log/samba /var/cache/samba")
	check(v, os.WriteFile("/etc/smb.conf", []byte(`[global]
		interfaces = 127.0.0.1
		bind interfaces only = yes
		smb ports = 445
		map to guest = bad user
		load printers = no
		[share]
		guest ok = yes
		writable = yes
		path = `+v.device+"\n"), 0o644))
	v.daemon("LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu/samba exec smbd --foreground --no-process-group -s /etc/smb.conf")
}

func (v *volume) unmount() {
	v.Helper()
	v.await("the unmount", func() bool { return unix.Unmount(v.dir, 0) == nil })
	v.awaitRelease()
}

func (v *volume) awaitRelease() {
	v.Helper()
	v.await("ntfs-3g to let go", func() bool { return v.name != "ntfs-3g" || v.script("pidof ntfs-3g").Run() != nil })
}

// plugIn gives the device another medium.
func (v *volume) plugIn(medium string) {
	v.Helper()
	v.await("the device", func() bool { return v.script("losetup -d $device; losetup $device "+medium).Run() == nil })
}

// remount leaves nothing in any cache. The options are for this once.
func (v *volume) remount(options string) {
	v.Helper()
	v.unmount()
	unix.Sync()
	if v.serve != nil {
		v.evictOnServer()
	}
	v.sh(v.attach + options)
}

func (v *volume) evictOnServer() {
	for name := range strings.Lines(v.sh("find $device -type f")) {
		if f, err := os.Open(strings.TrimSpace(name)); err == nil {
			unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)
			f.Close()
		}
	}
}

// overwrite puts bytes on the medium, at some distance from each copy of a mark.
func (v *volume) overwrite(mark []byte, distance int, with []byte) {
	v.Helper()
	f, err := os.OpenFile(v.medium, os.O_RDWR, 0)
	check(v, err)
	defer f.Close()
	found := false
	for end := int64(0); ; {
		start, err := f.Seek(end, unix.SEEK_DATA)
		if err != nil {
			break
		}
		end, err = f.Seek(start, unix.SEEK_HOLE)
		check(v, err)
		data, err := unix.Mmap(int(f.Fd()), start, int(end-start), unix.PROT_READ, unix.MAP_SHARED)
		check(v, err)
		for at := 0; ; at += len(mark) {
			next := bytes.Index(data[at:], mark)
			if next < 0 {
				break
			}
			at, found = at+next, true
			_, err := f.WriteAt(with, start+int64(at+distance))
			check(v, err)
		}
		unix.Munmap(data)
	}
	if !found {
		v.Fatal("the mark is not on the medium")
	}
}
