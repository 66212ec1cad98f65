package lint

import "context"

func (a *audit) addExpected(context.Context, bool) error { return nil }
