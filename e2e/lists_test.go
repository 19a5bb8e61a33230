package e2e

import (
	"crypto"
	_ "crypto/md5"
	_ "crypto/sha1"
	_ "crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"

	"github.com/rogpeppe/go-internal/testscript"
)

// This file has the scripts' commands for lists.

var placeholder = regexp.MustCompile(`@(md5|sha1|sha256|blob)(64)?\(([^)]+)\)`)

// "fill LIST..." puts Go's digest of a file in the place of each @md5(FILE), @sha1(FILE),
// @sha256(FILE) and, for Git's ID, @blob(FILE). With 64 after the algorithm it is in base64.
func fill(ts *testscript.TestScript, _ bool, lists []string) {
	hashes := map[string]crypto.Hash{"md5": crypto.MD5, "sha1": crypto.SHA1, "sha256": crypto.SHA256, "blob": crypto.SHA1}
	for _, list := range lists {
		text := placeholder.ReplaceAllStringFunc(ts.ReadFile(list), func(found string) string {
			parts := placeholder.FindStringSubmatch(found)
			hash, content := hashes[parts[1]].New(), ts.ReadFile(parts[3])
			if parts[1] == "blob" {
				fmt.Fprintf(hash, "blob %d\x00", len(content))
			}
			if hash.Write([]byte(content)); parts[2] != "" {
				return base64.StdEncoding.EncodeToString(hash.Sum(nil))
			}
			return hex.EncodeToString(hash.Sum(nil))
		})
		ts.Check(os.WriteFile(ts.MkAbs(list), []byte(text), 0o666))
	}
}

// "covers FILE... -- ARG..." wants kdigest to exit with 1 while any one of the files is damaged, and
// then with 0. What it leaves in stdout and stderr is of that last run.
func covers(ts *testscript.TestScript, _ bool, args []string) {
	split := slices.Index(args, "--")
	for _, name := range args[:split] {
		sound := ts.ReadFile(name)
		ts.Check(os.WriteFile(ts.MkAbs(name), append([]byte{sound[0] + 1}, sound[1:]...), 0))
		err := ts.Exec("kdigest", args[split+1:]...)
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
			ts.Fatalf("with %s damaged: got %v, want exit status 1", name, err)
		}
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(sound), 0))
	}
	ts.Check(ts.Exec("kdigest", args[split+1:]...))
}
