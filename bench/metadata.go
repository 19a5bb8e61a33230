package main

import "fmt"

// metadataTable sets each job with metadata beside the same job without.
func metadataTable(r *report) {
	r.heading("Workload", "first `snapshot --metadata`", "`audit --cache keep`", "`snapshot` again")
	row := func(name string, work func() workload) {
		r.row(name, func() (cells []string) {
			tree := work().tree
			plain := backupJobs(kdigest, tree)[2:]
			first := firstSnapshot(kdigest, tree)
			first.args = append(first.args, "--metadata")
			t := medians(2**rounds, command.time, append(plain, first, plain[1], plain[2])...)
			for i := range plain {
				cells = append(cells, fmt.Sprintf("%s (%s)", duration(t[len(plain)+i]), multiple(t[len(plain)+i]/t[i])))
			}
			return cells
		})
	}
	row("mixed", mixed)
	row("small", small)
}
