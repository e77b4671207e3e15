#![cfg_attr(fuzzing, no_main)]
dovetail_fuzz::target!(columns);
