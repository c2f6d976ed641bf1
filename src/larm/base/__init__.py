"""What every other package uses: errors, types, files, threads and the compiler."""
