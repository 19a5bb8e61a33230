package replace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// This file gives the files that belong to another the same readers.

// Share gives a file or a folder the access of a model file, if there is one. Whoever can
// read the model can enter the folder, and whoever can replace it can write there.
func Share(name, model string) {
	like, err := os.Stat(model)
	if err != nil {
		return
	}
	f, err := os.Open(name)
	if err != nil {
		return
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return
	}
	if !info.IsDir() {
		copyAccess(f, model, like, unchanged)
		return
	}
	var replacers fs.FileMode
	if parent, err := os.Stat(filepath.Dir(model)); err == nil && parent.Mode()&fs.ModeSticky == 0 {
		replacers = parent.Mode() & 0o022
	}
	copyAccess(f, model, like, func(mode fs.FileMode) fs.FileMode {
		readers := mode & 0o444
		return 0o700 | mode | readers>>2 | readers>>1&replacers
	})
}

// MakeFolder makes one, unless it is there, and calls [Share].
func MakeFolder(name, model string) error {
	err := os.Mkdir(name, 0o777)
	if err == nil {
		Share(name, model)
	} else if info, _ := os.Stat(name); errors.Is(err, fs.ErrExist) && info != nil && info.IsDir() {
		return nil
	}
	return err
}
