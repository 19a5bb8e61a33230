package listing

import (
	"io"
	"os"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
)

// IsSnapshot reports whether a name leads to a regular file that begins as a snapshot does.
func IsSnapshot(name string) (bool, error) {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false, err
	}
	file, err := os.Open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	return manifest.BeginsSnapshot(file), nil
}

// NewSnapshotWriter begins one of format 2 if the root has metadata, and otherwise of format 1.
func NewSnapshotWriter(w io.Writer, algorithm *digest.Algorithm, root *meta.Data) *manifest.SnapshotWriter {
	if root != nil {
		return manifest.NewMetadataWriter(w, algorithm, root)
	}
	return manifest.NewSnapshotWriter(w, algorithm)
}
