package disk

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWhichDevicesSeek(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"pci/sda/queue/rotational": "1", "pci/sda/device/model": "ST4000", "pci/sda/sda1/partition": "1",
		"pci/sdb/queue/rotational": "0", "pci/sdb/device/model": "SSD 870",
		"pci/sdc/queue/rotational": "1", "pci/sdc/device/model": "HARDDISK", "pci/sdc/device/vendor": "QEMU",
		"virtio2/vda/queue/rotational": "1", "virtio2/vda/device/model": "any",
		"loop0/queue/rotational": "1", "dm-0/queue/rotational": "1", "dm-1/queue/rotational": "1",
	} {
		os.MkdirAll(filepath.Dir(name), 0o777)
		os.WriteFile(name, []byte(text+"\n"), 0o666)
	}
	for dm, member := range map[string]string{"dm-0": "pci/sda/sda1", "dm-1": "virtio2/vda"} {
		os.Mkdir(dm+"/slaves", 0o777)
		os.Symlink("../../"+member, dm+"/slaves/member")
	}
	for device, want := range map[string]bool{
		"pci/sda": true, "pci/sda/sda1": true, "dm-0": true,
		"pci/sdb": false, "pci/sdc": false, "virtio2/vda": false, "loop0": false, "dm-1": false, "absent": false,
	} {
		os.Remove("link")
		if os.Symlink(device, "link"); seeks("link") != want {
			t.Errorf("%s: want %t", device, want)
		}
	}
}

func TestGateAdmitsInOrder(t *testing.T) {
	const small, large = 100, 1 << 30
	var g Gate
	if !g.Enter(0, small) || !g.Enter(1, small) || g.Enter(2, large) || g.Enter(3, small) {
		t.Fatal("small files should share, and none pass a large one")
	}
	g.Leave(small)
	g.Leave(small)
	if g.Enter(3, small) || !g.Enter(2, large) || g.Enter(3, small) {
		t.Fatal("the large file should go next, and alone")
	}
}
