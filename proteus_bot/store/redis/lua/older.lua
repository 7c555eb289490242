-- Returns how many older replicas keep this version from claiming.

return is_current() and 0 or count_older_replicas()
