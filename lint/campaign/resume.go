package campaign

import (
	"errors"
	"fmt"
	"sync"

	"ftnet/configs"
	"ftnet/internal/checkpoint"
	"ftnet/lint"
	"ftnet/lint/inject"
	"ftnet/models/fault"
	"ftnet/models/kernel"
)

// saved is a study's checkpoint. A campaign that has ended keeps its state, and so runs no trials again.
type saved struct {
	Campaigns []inject.State `json:"campaigns"`
	// Journal is the mark at the start of the file that has the outcomes of those trials, if they are logged.
	Journal string `json:"journal,omitempty"`
	// Broke has the rows that each flip broke, by its notation, if critical bits are wanted.
	Broke map[string]int `json:"broke,omitempty"`

	noting sync.Mutex
	keeper *checkpoint.Keeper
	log    *Log
}

// resume gives the state that an earlier run of the same study left, or else the start.
func resume(options Options, job *lint.Job, settings Settings, study Study, plans []inject.Plan) *saved {
	settings.MaxSDCRate, study.MaxSDCRate = "", nil
	settings.Given, study.Model.Path, study.Settings, study.Shared = nil, "", nil, nil // the plans and the hash say all that these do
	state := checkpoint.Open[saved](options.Checkpoint, "inject", study, job.Settings.Values(configs.AllFlags), settings, plans,
		kernel.Name() == "portable") // which rounds otherwise than the vector kernels
	if state == nil || len(state.Campaigns) != len(plans) || options.Log != nil && !options.Log.continues(state.Journal) {
		state = &saved{Campaigns: make([]inject.State, len(plans))}
	} else if options.Resumed != nil {
		options.Resumed(state.trials())
	}
	state.keeper, state.log = options.Checkpoint, options.Log
	if options.Log == nil {
		state.Journal = "" // it will lack the trials from here on
	}
	return state
}

func (s *saved) trials() (done int64) {
	for i := range s.Campaigns {
		done += s.Campaigns[i].Trials()
	}
	return done
}

func (s *saved) noteBroken(set fault.Set, rows int) {
	notation := set.String()
	s.noting.Lock()
	defer s.noting.Unlock()
	if s.Broke == nil {
		s.Broke = map[string]int{}
	}
	s.Broke[notation] = rows
}

func (s *saved) save() {
	s.noting.Lock()
	defer s.noting.Unlock()
	if s.trials() > 0 && s.log.sync() == nil {
		s.keeper.Save(s)
	}
}

// interrupted saves the state, and says what the user can do.
func (s *saved) interrupted() error {
	s.save()
	if s.keeper.Path() == "" {
		return errors.New("the campaign was interrupted, and nothing was written")
	}
	return fmt.Errorf("the campaign was interrupted: run the same command to resume it from %s", s.keeper.Path())
}
