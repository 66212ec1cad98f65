package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"

	"ftnet/internal/version"
)

// A file is one line of this form, with the format, the job's key and a checksum, and then the state as JSON.
const (
	header = "ftnet checkpoint %d %s %s\n"
	format = 1
)

var (
	errNone    = errors.New("there is none")
	errDamaged = errors.New("it is damaged")
)

// keyOf includes the build, since another one may compute other bits.
func keyOf(identity []any) (string, error) {
	text, err := json.Marshal([]any{version.Build(), runtime.GOARCH, identity})
	return checksum(text), err
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func sealed(key string, body []byte) []byte {
	return append(fmt.Appendf(nil, header, format, key, checksum(append([]byte(key), body...))), body...)
}

func read(path, key string, state any) error {
	info, err := os.Stat(path)
	if err != nil {
		return errNone
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a plain file")
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var storedFormat int
	var storedKey, sum string
	line, body, _ := bytes.Cut(content, []byte("\n"))
	_, err = fmt.Sscanf(string(line)+"\n", header, &storedFormat, &storedKey, &sum)
	switch {
	case storedFormat > format:
		return fmt.Errorf("it has format %d, and this version reads up to %d", storedFormat, format)
	case err != nil || !bytes.Equal(content, sealed(storedKey, body)):
		return errDamaged
	case storedKey != key:
		return errors.New("it is for another model, other data, other settings or another version")
	case json.Unmarshal(body, state) != nil:
		return errDamaged
	}
	return nil
}
