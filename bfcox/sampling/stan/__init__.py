"""Stan: finding or installing CmdStan, compiling programs, sampling and log densities."""
