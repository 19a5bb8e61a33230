package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kdigest/kdigest/internal/history"
)

func outcomeColumns() []string {
	return withBaseline([]string{"kdigest", "Best peer", "Peer", "Over the peer"}, "Over "+*against)
}

func (o outcome) cells() []string {
	return withBaseline([]string{duration(o.ours), duration(o.theirs), o.peer, o.boldRatio()}, multiple(o.overBaseline()))
}

func (o outcome) boldRatio() string {
	return "**" + multiple(o.ratio()) + "**"
}

func jobsTable(r *report) {
	r.heading(append([]string{"Job"}, outcomeColumns()...)...)
	var rows []measured
	row := func(name, caption string, measure func() outcome) {
		r.row(name, func() []string {
			o := measure()
			rows = append(rows, measured{name, caption, o})
			return o.cells()
		})
	}
	hashing := func(name, caption string, work func() workload, algorithms ...string) {
		for _, algorithm := range algorithms {
			row(name+", "+algorithm, caption+", "+algorithm, func() outcome { return race{algorithm: algorithm, work: work()}.run() })
		}
	}
	cold := func(work func() workload) func() outcome {
		return func() outcome {
			w := work()
			return race{algorithm: "sha256", work: w, chill: w.evict}.run()
		}
	}

	hashing("images", "32 files of 64 MiB", images, "md5", "sha1", "sha256", "sha512", "sha3-256", "blake2b", "blake3", "xxh3")
	if hasAVX512() {
		row("images, `KDIGEST_SIMD=avx2`, md5", "", func() outcome { return race{algorithm: "md5", work: images(), simd: "avx2"}.run() })
	}
	row("images, cold, sha256", "32 files of 64 MiB, cold, sha256", cold(images))
	hashing("uneven", "32 files of 1 to 256 MiB", uneven, "md5", "sha256")
	hashing("mixed", "A Go toolchain's tree", mixed, "sha256")
	hashing("small", "50,000 small files", small, "sha256", "blake3")
	row("small, cold, sha256", "50,000 small files, cold, sha256", cold(small))
	row("small, an update with nothing to do", "50,000 small files, an idle update", idleUpdate)
	row("slow mount, sha256", "A slow mount, sha256", slowMountRace)
	hashing("one large", "One file of 1 GiB", oneLarge, "md5", "sha256", "sha512", "blake3", "md5,sha1,sha256")
	row("one large, `s3-etag`", "One file of 1 GiB, its S3 ETag", etagRace)
	row("small, `tree -a sha1`", "50,000 small files, as a Git tree", treeRace)
	row("small as one tar, `sha256 --members`", "50,000 small files, inside a tar", membersRace)
	row("one small, sha256", "One file of 4 KiB, sha256", func() outcome { return race{algorithm: "sha256", work: one(4 << 10), repeat: 100}.run() })
	row("a name into `--files-from -`, a line out", "One answer as a co-process", coProcess)

	if r.publishes() {
		r.try("the chart and the README", func() {
			check(os.WriteFile(r.docs+"/performance.svg", []byte(chart(rows)), 0o666))
			r.publish("../README.md", "headline", headline(rows))
		})
	}
}

func snapshotOf(program string) string { return program + ".snapshot" }

func update(program, tree string) command {
	return command{args: []string{program, "snapshot", tree, "-o", snapshotOf(program)}}
}

func firstSnapshot(program, tree string) command {
	c := update(program, tree)
	c.before = func() {
		os.Remove(snapshotOf(program))
		os.RemoveAll(history.Folder(snapshotOf(program)))
	}
	return c
}

func idleUpdate() outcome {
	tree := small().tree
	commands := programs(func(program string) command {
		firstSnapshot(program, tree).time()
		return update(program, tree)
	})
	return contest(2**rounds, command.time, append(commands, command{label: "find -printf", args: []string{"find", tree, "-printf", `%s %T@ %p\n`}})...)
}

func coProcess() outcome {
	names := small().files[:2000]
	commands := programs(func(program string) command { return command{args: []string{program, "sha1", "--files-from", "-"}} })
	git := command{label: "git hash-object", args: []string{"git", "hash-object", "--stdin-paths", "--no-filters"}, env: []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(*dataDir)}}
	return contest(*rounds, func(c command) float64 { return c.latency(names) }, append(commands, git)...)
}

func perCoreTable(r *report) {
	r.heading("Files per core", "1", "2", "4", "8")
	for _, algorithm := range []string{"md5", "sha1", "sha256", "sha512"} {
		r.row(algorithm, func() (cells []string) {
			for n := 2; n <= 16; n *= 2 {
				o := race{algorithm: algorithm, work: images().first(n)}.run()
				cells = append(cells, o.noting(o.boldRatio()))
			}
			return cells
		})
	}
}

func oneSmallTable(r *report) {
	r.heading(withBaseline([]string{"Size", "kdigest", "coreutils", "rhash", "openssl"}, "Over "+*against)...)
	for _, size := range []struct {
		name          string
		bytes, repeat int
	}{{"512 B", 512, 60}, {"64 KiB", 64 << 10, 60}, {"1 MiB", mib, 30}, {"16 MiB", 16 * mib, 6}} {
		r.row(size.name, func() []string {
			job := race{algorithm: "sha256", work: one(size.bytes)}
			commands := append(job.peers(), programs(job.ours)...)
			mustAgree(commands)
			t := medians(*rounds*size.repeat, command.time, commands...)
			rhash, openssl, coreutils, ours := t[0], t[1], t[2], t[3]
			return withBaseline([]string{duration(ours), duration(coreutils), duration(rhash), duration(openssl)}, multiple(t[len(t)-1]/ours))
		})
	}
}

// backupJobs come in an order in which each finds what it needs.
func backupJobs(program, tree string) []command {
	list := program + ".list"
	return []command{
		{args: []string{program, "sha256", "-r", tree, "-o", list}, before: func() { os.Remove(list) }},
		{args: []string{program, "check", list}},
		firstSnapshot(program, tree),
		cachedAudit(program, tree),
		update(program, tree),
	}
}

// cachedAudit leaves out --cache for a baseline from before that option, which always used the cache.
func cachedAudit(program, tree string) command {
	args := []string{program, "audit"}
	if strings.Contains(command{args: []string{program, "audit", "--help"}}.output(), "--cache") {
		args = append(args, "--cache", "keep")
	}
	return command{args: append(args, snapshotOf(program), tree)}
}

var backupColumns = []string{"`sha256 -r -o`", "`check`", "first `snapshot`", "`audit --cache keep`", "`snapshot` again"}

func backupsTable(r *report) {
	r.heading(append([]string{"Workload"}, backupColumns...)...)
	row := func(name string, tree func() string) {
		r.row(name, func() (cells []string) {
			dir := tree()
			for i := range backupColumns {
				o := contest(*rounds, command.time, programs(func(program string) command { return backupJobs(program, dir)[i] })...)
				cells = append(cells, o.noting(duration(o.ours)))
			}
			return cells
		})
	}
	row("images", func() string { images(); return "images" })
	row("mixed", func() string { return mixed().tree })
	row("small", func() string { return small().tree })
}

// peak returns, in MiB, what GNU time has written down.
func peak() string {
	kib := must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(scratch + "/peak"))))))
	return fmt.Sprintf("%.0f", float64(kib)/1024)
}

func memoryTable(r *report) {
	r.heading(withBaseline([]string{"Job", "kdigest, MiB"}, *against+", MiB")...)
	row := func(name string, job func(program string) command) {
		r.row(name, func() (cells []string) {
			for _, c := range programs(job) {
				// A child of this process would count this one's memory as its own.
				c.args = append([]string{"time", "-o", scratch + "/peak", "-f", "%M"}, c.args...)
				c.time()
				cells = append(cells, peak())
			}
			return cells
		})
	}
	row("`sha256` of one large", race{algorithm: "sha256"}.on(oneLarge))
	row("`md5` of images", race{algorithm: "md5"}.on(images))
	row("`check` of a piped list of 2,000,000 lines", func(program string) command {
		return command{args: []string{"sh", "-c", `yes "$(md5sum "$1")" | head -n 2000000 | "$0" check`, program, one(512).files[0]}}
	})
	for i, job := range backupColumns {
		row(job+" of 1,000,000 tiny files", func(program string) command { return backupJobs(program, tiny(1_000_000).tree)[i] })
	}
	copyMemoryRow(r)
}

// on puts off making the workload until a command is wanted.
func (r race) on(work func() workload) func(program string) command {
	return func(program string) command {
		r.work = work()
		return r.ours(program)
	}
}
