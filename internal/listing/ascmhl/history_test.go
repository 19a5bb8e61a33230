package ascmhl

import (
	"runtime"
	"strings"
	"testing"

	"github.com/kdigest/kdigest/internal/format/mhl"
)

// FuzzHistory takes its input for two generations in a row, and caps what they allocate.
func FuzzHistory(f *testing.F) {
	const free, perByte = 4 << 20, 8 << 10
	f.Add(`<ascmhldirectory><hashlist sequencenr="1"><path>1.mhl</path><c4>c4` + strings.Repeat("2", 88) + `</c4></hashlist></ascmhldirectory>`)
	f.Add(`<hashlist><ignore><pattern>**/d/**</pattern><pattern>![!a]*/</pattern></ignore>
		<hash><path size="1">d/a</path><xxh3 action="failed">00</xxh3><md5>00</md5><previousPath>e/b</previousPath></hash>
		<directoryhash><path>/e</path><previousPath>d</previousPath></directoryhash>
		<hashlistreference><path>d/ascmhl/1.mhl</path></hashlistreference></hashlist>`)
	f.Fuzz(func(t *testing.T, text string) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		var records []mhl.Record
		if mhl.Read(strings.NewReader(text), false, func(r mhl.Record) bool { records = append(records, r); return true }) != nil {
			return
		}
		g := generations{files: map[string]*mhl.Record{}, renamed: map[string]bool{}}
		g.add(records)
		g.add(records)
		h := &History{rules: map[string][]rule{}}
		h.addPatterns(".", g.patterns)
		for name, r := range g.files {
			h.Ignores(name)
			for _, sum := range r.Sums {
				if sum.Failed || sum.Digits == "" {
					t.Fatalf("%s is known by %+v", name, sum)
				}
			}
		}
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > free+perByte*uint64(len(text)) {
			t.Fatalf("%d bytes took %d", len(text), used)
		}
	})
}
