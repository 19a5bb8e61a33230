package main

import (
	"crypto/md5"
	"fmt"
	"os"
	"slices"
	"strings"
)

// newJob is contest for a job that a baseline may not have.
func newJob(ours, peer command) outcome {
	times := medians(*rounds, command.time, ours, peer)
	return outcome{ours: times[0], theirs: times[1], peer: peer.label}
}

func etagRace() outcome {
	file := oneLarge().files[0]
	var sums []byte
	for part := range slices.Chunk(must(os.ReadFile(file)), 8*mib) {
		sum := md5.Sum(part)
		sums = append(sums, sum[:]...)
	}
	ours := command{args: []string{kdigest, "s3-etag", file}}
	ours.mustGive([]string{fmt.Sprintf("%x", md5.Sum(sums))})
	return newJob(ours, command{label: "openssl md5", args: []string{"openssl", "md5", file}})
}

// treeRace spares Git the walk and the trees: it has only the blobs to hash.
func treeRace() outcome {
	work, names := small(), scratch+"/names"
	check(os.WriteFile(names, []byte(strings.Join(work.files, "\n")+"\n"), 0o666))
	env := []string{"GIT_DIR=" + scratch + "/git", "GIT_WORK_TREE=.", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"}
	id := command{env: env, args: []string{"sh", "-ec",
		`cd "$0"; git init -q; git ls-files -oz | git update-index -z --add --info-only --stdin; git write-tree --missing-ok`, work.tree}}
	ours := command{args: []string{kdigest, "tree", "-a", "sha1", work.tree}}
	ours.mustGive(digests(id.output()))
	return newJob(ours, command{label: "git hash-object", env: env, args: []string{"sh", "-c", `exec git hash-object --stdin-paths --no-filters <"$0"`, names}})
}
