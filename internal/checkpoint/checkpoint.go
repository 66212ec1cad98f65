// Package checkpoint keeps the state of a long job on disk, so that the same job can go on after
// a kill. Nothing here fails the job: what goes wrong is noted, and costs only time.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"ftnet/internal/atomicfile"
)

const (
	period = 2 * time.Second // between two saves, and before the first
	// mostOverhead spaces the saves of a large state, or to a slow disk, further apart.
	mostOverhead = 0.02
)

// Keeper saves one job's state. A nil Keeper saves nothing. It is for one goroutine at a time.
type Keeper struct {
	place Place
	note  func(string)

	key     string
	paths   []string // where the state may go, best first
	saved   string   // where it is, if anywhere
	due     time.Time
	failing bool // the last save failed, and the user knows
}

// New makes a Keeper, which calls note with each thing that the user should know.
func New(place Place, note func(string)) *Keeper { return &Keeper{place: place, note: note} }

// Open names the job by all that its result depends on, and gives the state that this build saved
// for it, or nil. The identity and the state must be fit for JSON. Open comes before the first save.
func Open[State any](k *Keeper, identity ...any) *State {
	if k == nil {
		return nil
	}
	key, err := keyOf(identity)
	if err != nil {
		k.note("no checkpoint is kept: " + err.Error())
		return nil
	}
	k.key, k.due = key, time.Now().Add(period)
	var found *State
	for _, path := range k.place.paths(key) {
		state := new(State)
		switch err := read(path, key, state); {
		case errors.Is(err, errNone):
		case errors.Is(err, errDamaged):
			k.note(fmt.Sprintf("ignoring the checkpoint %s: %v", path, err))
		case err != nil: // it may hold hours of other work
			k.note(fmt.Sprintf("ignoring the checkpoint %s: %v. Delete it if it is no longer wanted", path, err))
			continue
		case found == nil:
			found, k.saved = state, path
		}
		k.paths = append(k.paths, path)
	}
	return found
}

// Path is where the state was last read or saved. It is empty if there is none.
func (k *Keeper) Path() string {
	if k == nil {
		return ""
	}
	return k.saved
}

// Due reports whether it is time for a [Keeper.Save].
func (k *Keeper) Due() bool { return k != nil && k.key != "" && !time.Now().Before(k.due) }

// Save replaces the stored state, in the first place that takes it.
func (k *Keeper) Save(state any) { k.SaveFrom(func() any { return state }) }

// SaveFrom is [Keeper.Save] for a state that takes time to gather, which counts in the spacing of saves.
func (k *Keeper) SaveFrom(gather func() any) {
	if k == nil || k.key == "" {
		return
	}
	start := time.Now()
	err := k.save(gather())
	if err != nil && !k.failing {
		k.note(fmt.Sprintf("going on without checkpoints: %v", err))
	}
	k.failing = err != nil
	k.due = time.Now().Add(max(period, time.Duration(float64(time.Since(start))/mostOverhead)))
}

func (k *Keeper) save(state any) error {
	body, err := json.Marshal(state)
	if err != nil {
		return err
	}
	content, problem := sealed(k.key, body), errors.New("there is no place for them")
	for i, path := range k.paths {
		err := atomicfile.WriteBytes(path, content)
		if err == nil {
			k.moveTo(path)
			return nil
		}
		if i == 0 {
			problem = err
		}
	}
	return problem
}

func (k *Keeper) moveTo(path string) {
	if k.saved == "" {
		clearAbandoned()
	} else if k.saved != path {
		_ = os.Remove(k.saved) // an older state is still a true one
	}
	k.saved = path
}

// Remove deletes the job's state, once its result is safe.
func (k *Keeper) Remove() {
	if k == nil {
		return
	}
	for _, path := range k.paths {
		if err := os.Remove(path); err != nil && path == k.saved && !errors.Is(err, os.ErrNotExist) {
			k.note("the checkpoint is left behind: " + err.Error())
		}
	}
	k.saved = ""
}
