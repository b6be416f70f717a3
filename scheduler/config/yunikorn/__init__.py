"""Where a file means something else to YuniKorn, for `validate --from-yunikorn`."""
