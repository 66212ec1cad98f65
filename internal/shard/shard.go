// Package shard names the parts of a job that is spread over several machines: a campaign or a proof.
package shard

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Shard is part Index of Count, from 1. The zero value is the whole job.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

const mostShards = 1_000_000_000

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// Valid reports whether it is one of its count, which the zero value is not.
func (s Shard) Valid() bool { return 1 <= s.Index && s.Index <= s.Count && s.Count <= mostShards }

// Owns reports whether an item, numbered from 0, is dealt to this shard. Each round of Count items
// gives every shard one. Rounds start at scattered shards, so that no period in the items favours any.
func (s Shard) Owns(item int) bool {
	if s.Count <= 1 {
		return true
	}
	const golden = 0x9e3779b97f4a7c15
	count := uint64(s.Count)
	start := uint64(item) / count * golden >> 32
	return (uint64(item)+start)%count == uint64(s.Index-1)
}

// Parse reads the value of --shard: I/N, auto or auto/N. Only the last two read the environment,
// which is given as KEY=value. Part 0 is part N, so that job arrays may count from 0 or from 1.
func Parse(text string, environment []string) (Shard, error) {
	indexText, countText, counted := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(indexText)
	count, countErr := strconv.Atoi(countText)
	countFits := countErr == nil && Shard{1, count}.Valid()
	if strings.EqualFold(indexText, "auto") && (countFits || !counted) {
		found, err := fromScheduler(variablesOf(environment), count)
		if err != nil {
			return Shard{}, fmt.Errorf("--shard %s: %w", text, err)
		}
		return found, nil
	}
	if s := numbered(index, count); indexErr == nil && countFits && s.Valid() {
		return s, nil
	}
	return Shard{}, fmt.Errorf("--shard %s: write I/N, such as 3/8, with I from 1 to N; or auto or auto/N, to take I from the scheduler", text)
}

func numbered(index, count int) Shard {
	if index == 0 {
		index = count
	}
	return Shard{index, count}
}

// CheckAll makes sure that the shards, in any order, are each part of one count once.
func CheckAll(shards []Shard) error {
	if len(shards) == 0 {
		return errors.New("there are no shards to merge")
	}
	first, seen := shards[0], map[int]bool{}
	for _, s := range shards {
		switch {
		case !s.Valid():
			return fmt.Errorf("there is no shard %s", s)
		case s.Count != first.Count:
			return fmt.Errorf("shards %s and %s are parts of different divisions: all need the same N", first, s)
		case seen[s.Index]:
			return fmt.Errorf("shard %s is given twice", s)
		}
		seen[s.Index] = true
	}
	const mostListed = 10
	var missing []string
	for index := 1; index <= first.Count && len(missing) < mostListed; index++ {
		if !seen[index] {
			missing = append(missing, Shard{index, first.Count}.String())
		}
	}
	switch more := first.Count - len(shards) - len(missing); {
	case more > 0:
		missing = append(missing, fmt.Sprintf("and %d more", more))
	case len(missing) == 0:
		return nil
	case len(missing) == 1:
		return fmt.Errorf("shard %s is missing", missing[0])
	}
	return fmt.Errorf("shards %s are missing", strings.Join(missing, ", "))
}
