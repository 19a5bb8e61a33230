package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

var laneAlgorithms = []string{"md5", "sha1", "sha256", "sha512"}

func verdict(ratio, target float64) string {
	if ratio < target {
		return fmt.Sprint(target, ", missed")
	}
	return fmt.Sprint(target)
}

func (r *report) raceRow(name string, target float64, o outcome, more ...string) {
	r.row(append([]string{name, fmt.Sprintf("%.3f", o.ours), fmt.Sprintf("%.3f", o.theirs), o.peer, fmt.Sprintf("**%.2f**", o.ratio()), verdict(o.ratio(), target)}, more...)...)
}

var raceColumns = []string{"Workload", "kdigest, s", "Best peer, s", "Peer", "Ratio", "Target"}

func engineTable(r *report) {
	r.heading(append(raceColumns, "This CPU's ceiling")...)
	for i, algorithm := range laneAlgorithms {
		if name := "images, " + algorithm; r.wants(name) {
			o := race{algorithm: algorithm, work: images()}.run()
			r.raceRow(name, []float64{5, 2.4, 1.7, 2.7}[i], o, fmt.Sprintf("%.2f", o.theirs/leastTime(algorithm, images())))
			r.plot("32 files of 64 MiB, "+algorithm, o)
		}
	}
	if name := "small, sha256"; r.wants(name) {
		o := race{algorithm: "sha256", work: small()}.run()
		r.raceRow(name, 2, o, fmt.Sprintf("%.2f", o.theirs/leastTime("sha256", small())))
		r.plot("50,000 small files, sha256", o)
	}
}

// leastTime is what two cores would take if they did nothing but open the files,
// copy them from the page cache, and run full lanes.
func leastTime(algorithm string, w workload) float64 {
	fastest := 0.0
	for line := range strings.Lines(command{args: []string{*kdigest, "speed", "--json", algorithm}}.output()) {
		var row struct {
			Backend string
			Rate    float64 `json:"mb_per_s"`
		}
		if check(json.Unmarshal([]byte(line), &row)); row.Backend != "kernel" {
			fastest = max(fastest, row.Rate*1e6)
		}
	}
	buf := make([]byte, 32<<10)
	var bytes int
	var times []float64
	for range 3 {
		start := time.Now()
		bytes = 0
		for _, path := range w.files {
			fd := must(unix.Open(path, unix.O_RDONLY, 0))
			for n := len(buf); n == len(buf); bytes += n {
				n = must(unix.Read(fd, buf))
			}
			unix.Close(fd)
		}
		times = append(times, time.Since(start).Seconds())
	}
	return (slices.Min(times) + float64(bytes)/fastest) / 2
}

func perCoreTable(r *report) {
	r.heading("Files per core", "1", "2", "4", "8", "16")
	for _, algorithm := range laneAlgorithms {
		if !r.wants(algorithm) {
			continue
		}
		cells := []string{algorithm}
		for n := 2; n <= 32; n *= 2 {
			cells = append(cells, fmt.Sprintf("%.2f", race{algorithm: algorithm, work: images().first(n)}.run().ratio()))
		}
		r.row(cells...)
	}
}

func shapesTable(r *report) {
	r.heading(raceColumns...)
	row := func(name string, target float64, work func() workload, job race, plotted string) {
		if name += ", " + job.algorithm; r.wants(name) {
			job.work = work()
			o := job.run()
			if r.raceRow(name, target, o); plotted != "" {
				r.plot(plotted+", "+job.algorithm, o)
			}
		}
	}
	const level = 0.95
	row("small, cold", 2.5, small, race{algorithm: "sha256", cold: true}, "50,000 small files, cold")
	row("mixed", 1.6, mixed, race{algorithm: "sha256"}, "A Go toolchain's tree")
	row("images, cold", level, images, race{algorithm: "sha256", cold: true}, "32 files of 64 MiB, cold")
	row("images, `KDIGEST_SIMD=avx2`", 3, images, race{algorithm: "md5", simd: "avx2"}, "")
	for _, algorithm := range laneAlgorithms {
		job := race{algorithm: algorithm}
		plotted := func(label string) string { return map[string]string{"sha256": label}[algorithm] }
		row("uneven", level, uneven, job, plotted("32 files of 1 to 256 MiB"))
		for _, n := range []int{2, 4, 8} {
			target, label := level, ""
			if n == 4 {
				label = plotted("4 files of 128 MiB")
			}
			if n == 4 && algorithm == "md5" {
				target = 1.3
			}
			row(fmt.Sprintf("few (%d)", n), target, func() workload { return few(n) }, job, label)
		}
		row("one large", level, func() workload { return one(1024 * mib) }, job, plotted("One file of 1 GiB"))
	}
	row("one large", 0.8, func() workload { return one(1024 * mib) }, race{algorithm: "blake3"}, "One file of 1 GiB")
}

func oneSmallTable(r *report) {
	columns := []string{"Algorithm", "Size", "kdigest, ms", "openssl, ms", "rhash, ms", "coreutils, ms", "Over openssl", "Over rhash"}
	hasKernel := func(algorithm string) bool {
		return exec.Command(*kdigest, algorithm, "--backend=kernel", os.DevNull).Run() == nil
	}
	if hasKernel("sha1") {
		columns = append(columns, "kdigest on AF_ALG, ms")
	}
	r.heading(columns...)
	for _, algorithm := range []string{"md5", "sha1", "sha224", "sha256", "sha384", "sha512"} {
		for i, size := range []int{512, 4 << 10, 64 << 10, mib, 16 * mib, 32 * mib} {
			sizeName := []string{"512 B", "4 KiB", "64 KiB", "1 MiB", "16 MiB", "32 MiB"}[i]
			if !r.wants(algorithm + ", " + sizeName) {
				continue
			}
			job := race{algorithm: algorithm, work: one(size)}
			peers := job.peers()
			commands := []command{job.ours(), peers[1], peers[2], peers[0]}
			if hasKernel(algorithm) {
				commands = append(commands, command{args: append(job.ours().args, "--backend=kernel")})
			}
			want, _ := commands[0].digests()
			for _, c := range commands[1:] {
				got, _ := c.digests()
				mustAgree(want, got, c)
			}
			t := medians(*rounds*[]int{30, 30, 30, 15, 3, 3}[i], commands...)
			cells := []string{algorithm, sizeName}
			for _, value := range []float64{1e3 * t[0], 1e3 * t[1], 1e3 * t[2], 1e3 * t[3], t[1] / t[0], t[2] / t[0]} {
				cells = append(cells, fmt.Sprintf("%.2f", value))
			}
			if len(t) > 4 {
				cells = append(cells, fmt.Sprintf("%.2f", 1e3*t[4]))
			}
			r.row(cells...)
			if algorithm == "sha256" && size == 4<<10 {
				r.plot("One file of 4 KiB, sha256", outcome{ours: t[0], theirs: slices.Min(t[1:4])})
			}
		}
	}
}

func ours(args ...string) command { return command{args: append([]string{*kdigest}, args...)} }

func freshSnapshot(tree string) command {
	c := ours("snapshot", tree, "-o", "snapshot")
	c.before = func() { os.Remove("snapshot") }
	return c
}

func backupsTable(r *report) {
	r.heading("Workload", "`sha256 -r -o`, s", "`check`", "first `snapshot`", "`audit`", "`snapshot` again")
	for i, tree := range []func() string{func() string { images(); return "images" }, func() string { return mixed().tree }, func() string { return small().tree }} {
		name := []string{"images", "mixed", "small"}[i]
		if !r.wants(name) {
			continue
		}
		dir := tree()
		hash := ours("sha256", "-r", dir, "-o", "list")
		hash.before = func() { os.Remove("list") }
		t := medians(3**rounds, hash, ours("check", "list"), freshSnapshot(dir), ours("audit", "snapshot", dir), ours("snapshot", dir, "-o", "snapshot"))
		cells := []string{name, fmt.Sprintf("%.3f", t[0])}
		for _, seconds := range t[1:] {
			cells = append(cells, fmt.Sprintf("%.2f", seconds/t[0]))
		}
		r.row(cells...)
	}
}

func memoryTable(r *report) {
	r.heading("Job", "Peak memory, MiB", "Time, s")
	row := func(name string, c command) {
		// A child of this process would count this one's memory as its own.
		c.args = append([]string{"time", "-o", "peak", "-f", "%M"}, c.args...)
		seconds := c.time()
		kib := must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile("peak"))))))
		r.row(name, fmt.Sprintf("%.0f", float64(kib)/1024), fmt.Sprintf("%.2f", seconds))
	}
	if name := "`sha256` of one sparse 10 GiB file"; r.wants(name) {
		check(os.WriteFile("sparse", nil, 0o666))
		check(os.Truncate("sparse", 10<<30))
		row(name, ours("sha256", "sparse"))
		check(os.Remove("sparse"))
	}
	if name := "`check` of a list of 10,000,000 lines"; r.wants(name) {
		check(os.WriteFile("empty", nil, 0o666))
		row(name, command{args: []string{"sh", "-c", `yes "$(md5sum empty)" | head -n 10000000 | "$0" check`, *kdigest}})
	}
	for i, count := range []int{100_000, 1_000_000} {
		if files := []string{" of 100,000 tiny files", " of 1,000,000 tiny files"}[i]; r.wants(files) {
			dir := tiny(count).tree
			ours("sha256", "-r", dir).time() // warms the caches
			row("`sha256 -r`"+files, ours("sha256", "-r", dir))
			row("`snapshot`"+files, freshSnapshot(dir))
			row("`audit`"+files, ours("audit", "snapshot", dir))
			row("`check`"+files, ours("check", "-C", dir, "snapshot"))
		}
	}
}
