package backup

import (
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/queue"
)

// Readings returns what a file was found to hold since the job began, with its digests and
// version, or nil. It need only answer when it is asked in the order of a walk.
type Readings func(name string) *compare.Item

// takeReading gives an item the digests of such a reading, if the file has not been touched since.
func (t *tree) takeReading(i *compare.Item, job queue.Job) bool {
	if t.readings == nil {
		return false
	}
	read := t.readings(i.Name)
	if read == nil || !t.mayKeep(read.ModTime) {
		return false
	}
	now, err := stat(job)
	if err != nil || now.Size != read.Size || !now.ModTime.Equal(read.ModTime) {
		return false
	}
	if t.keepsInodes() && read.Version != compare.VersionOf(now.ModTime, now.ChangeTime, now.Inode) {
		return false
	}
	var complete bool
	if now.Digests, complete = read.DigestsBy(job.Algorithms); complete {
		t.receive(i, &now)
	}
	return complete
}
