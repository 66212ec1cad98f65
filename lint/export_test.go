package lint

// Complete reads an opened job's rows and settles its terms.
func (j *Job) Complete() error { return j.complete() }

// Unconfirmed says why the reading is in doubt.
func (j *Job) Unconfirmed() string { return j.unconfirmed() }

// Confirms reports whether the reference varies enough to show anything.
func (j *Job) Confirms() bool { return j.reference.confirms }
