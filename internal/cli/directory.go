package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/walk"
)

func (in *invocation) checkDirectory() error {
	if in.directory != "" && !walk.IsDir(in.directory) {
		return fmt.Errorf("%s: -C needs a directory", show.Name(in.directory))
	}
	return nil
}

// enterDirectory is -C for the commands that write a list. The files that options name are
// still those of the current directory, as the list is for 'check -C'.
func (in *invocation) enterDirectory() (err error) {
	if err := in.checkDirectory(); err != nil || in.directory == "" {
		return err
	}
	if in.recursive && len(in.operands)+len(in.nameFiles) == 0 {
		in.operands = []string{"."}
	}
	for n, name := range in.operands {
		isFromThere := name == "-" || !filepath.IsAbs(name) && walk.Exists(in.directory+"/"+name)
		if below, inside := walk.Inside(in.directory, name); !isFromThere && inside {
			in.operands[n] = below
		}
	}
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	fromHere := func(name *string) {
		if *name != "" && *name != "-" && !filepath.IsAbs(*name) {
			*name = here + "/" + *name
		}
	}
	fromHere(&in.output)
	for n := range in.nameFiles {
		fromHere(&in.nameFiles[n].path)
	}
	return os.Chdir(in.directory)
}
