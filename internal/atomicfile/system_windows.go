package atomicfile

import (
	"errors"
	"os"
)

// Windows refuses to remove a file that is open, so a draft needs no claim.

func claim(*os.File) {}

func claimed(string) bool { return false }

func duplicate(int, string) (*os.File, error) { return nil, errors.ErrUnsupported }
