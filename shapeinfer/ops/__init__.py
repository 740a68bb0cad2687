"""The ops, one family a module. Each op's rules, kernel and lowering stand together."""
