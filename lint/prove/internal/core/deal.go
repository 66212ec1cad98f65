package core

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"

	"ftnet/internal/shard"
)

// This file deals a cover out among shards. Each shard leaves out only parts that another one owns, so
// if all were dealt the same parts, the largest of their bounds holds for the whole. A part that is
// not dealt stays with every shard.

// Hand names what a shard was dealt of a cover. It is zero for a cover that is whole.
type Hand struct {
	Shard shard.Shard
	// Division is a hash of all the parts, whoever owns them.
	Division string
}

// ErrOtherDivision says that shards do not add up to a whole.
var ErrOtherDivision = errors.New("the shards divided the proof in different ways")

// Deal gives away the parts that the shard does not own, as items first, first + 1 and so on, and
// likewise the last unbegun rows, each as the item of its number. The cover's bound is then only
// for what is left. It reports which parts those are. A cover is dealt once.
func (c *Cover) Deal(s shard.Shard, parts []*Case, first, unbegun int) (kept []bool) {
	kept = slices.Repeat([]bool{true}, len(parts))
	if c.parts != nil || c.hand != (Hand{}) { // the covers that it unites are dealt by themselves
		return kept
	}
	hash := sha256.New()
	fmt.Fprintln(hash, s.Count, first, unbegun, []int(c.count))
	for i, stored := range storeCases(parts) {
		confined := stored.Space.Confined
		stored.Space.Confined, stored.Sites, stored.Notes.Ranges = nil, storedSites{}, nil // the ranges follow from the rest, and are long
		fmt.Fprintf(hash, "%#v %#v\n", stored, confined)
		if parts[i].cover == c && !s.Owns(first+i) {
			kept[i] = false
			parts[i].slot.lower(math.Inf(-1))
		}
	}
	c.hand = Hand{s, fmt.Sprintf("%.16x", hash.Sum(nil))}
	c.dealRows(unbegun)
	return kept
}

func (c *Cover) dealRows(unbegun int) {
	for i := 1; i <= unbegun; i++ {
		if row := c.problem.Rows.Rows - i; !c.Holds(row) {
			c.Row(row).slot.lower(math.Inf(-1))
		}
	}
}

// Holds reports whether a row that was not begun at the deal is this shard's.
func (c *Cover) Holds(row int) bool { return c.hand.Shard.Owns(row) }

// Hand is what the cover was dealt.
func (c *Cover) Hand() Hand { return c.hand }

// partial reports whether the bound leaves out what other shards own, and so can serve no other cover.
func (c *Cover) partial() bool {
	return c.hand != (Hand{}) || slices.ContainsFunc(c.parts, (*Cover).partial)
}

// CheckHands makes sure that the hands are all of one deal, or else all whole.
func CheckHands(hands []Hand) error {
	var shards []shard.Shard
	for _, hand := range hands {
		if hand.Division != hands[0].Division {
			return ErrOtherDivision
		}
		shards = append(shards, hand.Shard)
	}
	if len(hands) > 0 && hands[0].Division == "" {
		return nil
	}
	return shard.CheckAll(shards)
}

// Join takes the bounds that every shard proved of this same cover, one for each hand.
func (c *Cover) Join(hands []Hand, bounds []float64) error {
	if err := CheckHands(hands); err != nil {
		return err
	}
	c.whole.lower(slices.Max(bounds))
	return nil
}

// HandOf is one hand for several covers that were dealt.
func HandOf(s shard.Shard, covers []*Cover) Hand {
	hash := sha256.New()
	for _, c := range covers {
		fmt.Fprintln(hash, c.hand.Division)
	}
	return Hand{s, fmt.Sprintf("%.16x", hash.Sum(nil))}
}
