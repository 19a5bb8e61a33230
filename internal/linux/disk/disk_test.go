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
	for device, want := range map[string]string{
		"pci/sda": "pci/sda", "pci/sda/sda1": "pci/sda", "dm-0": "pci/sda",
		"pci/sdb": "", "pci/sdc": "", "virtio2/vda": "", "loop0": "", "dm-1": "", "absent": "",
	} {
		os.Remove("link")
		os.Symlink(device, "link")
		if got := hardDisk("link"); got != want {
			t.Errorf("%s: got %q, want %q", device, got, want)
		}
	}
}
