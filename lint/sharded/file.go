package sharded

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"

	"ftnet/configs"
	"ftnet/internal/bounded"
	"ftnet/internal/shard"
	"ftnet/internal/version"
	"ftnet/lint/prove"
)

// format is the version of a shard's JSON.
const format = 1

const (
	mostBytes = 256 << 20
	notice    = "This is one shard of a proof, and no verdict. ftlint merge gives that, from all the shards."
)

// File is one shard of every proof of a command.
type File struct {
	Format int         `json:"proof_shard"`
	Notice string      `json:"notice"`
	Build  string      `json:"build"`
	Shard  shard.Shard `json:"shard"`
	Proofs []proof     `json:"proofs"`
	// Digest is a hash of the rest. It shows damage or a careless edit, and is no signature.
	Digest string `json:"digest"`

	path string // that it was read from
}

// proof is a shard of one model's proofs under one set of settings.
type proof struct {
	Path     string            `json:"path"`
	Settings map[string]string `json:"settings"`
	Inputs   map[string]string `json:"inputs"`
	Outcome  prove.Outcome     `json:"outcome"`

	Listing configs.Listing `json:"listing,omitzero"`
	Signals configs.Signals `json:"signals,omitzero"`
	// Whole marks a listed requirement that has no shards, and so no outcome. Campaign and Shared complete its settings.
	Whole    bool     `json:"whole,omitempty"`
	Campaign bool     `json:"campaign,omitempty"`
	Shared   []string `json:"shared,omitempty"`
}

func (f *File) digest() (string, error) {
	content := *f
	content.Digest = ""
	text, err := json.Marshal(content)
	return fmt.Sprintf("%x", sha256.Sum256(text)), err
}

// Write gives the shard's JSON.
func (f *File) Write(w io.Writer) (err error) {
	f.Digest, err = f.digest()
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(f)
}

func read(path string) (*File, error) {
	text, err := bounded.Limit{Bytes: mostBytes, Exceeded: fmt.Errorf("%s is over 256 MB, the limit for a shard", path)}.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the shard: %w", err)
	}
	var outline struct {
		Format   int `json:"proof_shard"`
		Build    string
		Models   json.RawMessage
		Campaign json.RawMessage `json:"tool_version"`
	}
	err = json.Unmarshal(text, &outline)
	switch {
	case outline.Format > format:
		return nil, fmt.Errorf("%s has format %d, and this ftlint reads up to %d: use a newer ftlint", path, outline.Format, format)
	case err != nil:
		return nil, fmt.Errorf("%s is not a shard's JSON in UTF-8, or it is damaged: %w", path, err)
	case outline.Campaign != nil:
		return nil, fmt.Errorf("%s is from a campaign: join those with ftlint inject merge", path)
	case outline.Models != nil:
		return nil, fmt.Errorf("%s is a whole report, and not a shard: leave it out", path)
	case outline.Format < 1:
		return nil, fmt.Errorf("%s is not a shard: write one with ftlint MODEL --shard I/N --output FILE.json", path)
	case outline.Build != version.Build():
		return nil, fmt.Errorf("%s is from ftlint %.80q, and this is %q: use one build for all the shards and the merge", path, outline.Build, version.Build())
	}
	f, decoder := &File{path: path}, json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(f); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w: run that shard again", path, err)
	}
	if digest, err := f.digest(); err != nil || digest != f.Digest || len(f.Proofs) == 0 {
		return nil, fmt.Errorf("%s was changed after ftlint wrote it, since its digest does not match: run that shard again", path)
	}
	for i := range f.Proofs {
		f.Proofs[i].Outcome.Shard = f.Shard
	}
	return f, nil
}
