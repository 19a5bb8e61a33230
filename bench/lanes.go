package main

import (
	"crypto"
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"crypto/subtle"
	_ "embed"
	"encoding/hex"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
)

//go:embed ipsec-mb/driver.c
var driverSource string

// pieceSize is the longest message that ipsec-mb takes, in whole blocks.
const pieceSize = 1<<16 - 128

// lanesTable races Intel's ipsec-mb, a library of lanes, with both held to one instruction set.
func lanesTable(r *report) {
	r.heading(append([]string{"Images"}, outcomeColumns()...)...)
	driver := sync.OnceValue(buildDriver)
	for _, level := range []struct{ name, flag string }{{"avx2", "avx2"}, {"avx512", "avx512f"}} {
		if !strings.Contains(cpuInfo("flags"), level.flag) {
			continue
		}
		for _, hash := range []crypto.Hash{crypto.SHA1, crypto.SHA256, crypto.SHA512} {
			algorithm := strings.ToLower(strings.ReplaceAll(hash.String(), "-", ""))
			r.row(level.name+", "+algorithm, func() []string {
				job := race{algorithm: algorithm, work: images(), simd: level.name}
				commands := programs(job.ours)
				mustAgree(commands)
				if *withPeers && driver() != "" {
					tool := []string{driver(), level.name, algorithm}
					sample := job.work.files[0]
					command{args: append(tool, sample)}.mustGive([]string{xorOfPieces(hash, sample)})
					peer := job.xargs(tool, 2, len(job.work.files)/2)
					peer.label = "ipsec-mb -P2"
					commands = append(commands, peer)
				}
				return contest(*rounds, command.time, commands...).cells()
			})
		}
	}
}

// buildDriver returns its path, or "" if it cannot be built here.
func buildDriver() string {
	path := scratch + "/ipsec-mb"
	cc := exec.Command("cc", "-O2", fmt.Sprint("-DPIECE=", pieceSize), "-xc", "-", "-o", path, "-lIPSec_MB")
	cc.Stdin = strings.NewReader(driverSource)
	if out, err := cc.CombinedOutput(); err != nil {
		reason, _, _ := strings.Cut(string(out), "\n")
		log.Printf("ipsec-mb is skipped: its driver needs a C compiler and libipsec-mb-dev (%v) %s", err, reason)
		return ""
	}
	return path
}

// xorOfPieces is what the driver must print for a file.
func xorOfPieces(hash crypto.Hash, file string) string {
	total := make([]byte, hash.Size())
	for piece := range slices.Chunk(must(os.ReadFile(file)), pieceSize) {
		h := hash.New()
		h.Write(piece)
		subtle.XORBytes(total, total, h.Sum(nil))
	}
	return hex.EncodeToString(total)
}
