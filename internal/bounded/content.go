package bounded

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is how a result names a file that it read.
type File struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// Hash is the SHA-256 of a file's content, in hexadecimal.
func Hash(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// Text drops a byte-order mark, and turns UTF-16 that has one into UTF-8. Lines that all end in a bare
// carriage return, as in Excel's "CSV (Macintosh)", get line feeds. The result may share the content's memory.
func Text(content []byte) (_ []byte, err error) {
	if len(content) > 0 && content[0] >= utf8.RuneSelf { // only a byte-order mark is worth a copy
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if bytes.IndexByte(content, '\n') < 0 {
		content = bytes.ReplaceAll(content, []byte("\r"), []byte("\n"))
	}
	return content, err
}
