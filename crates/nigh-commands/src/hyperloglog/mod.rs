pub(crate) const COMMANDS: &[crate::Command] = &[];
