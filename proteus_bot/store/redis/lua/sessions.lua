-- Arguments: the bounds of the ids, as ZRANGEBYLEX takes them.

return call('ZRANGEBYLEX', P .. 'sessions', ARGV[2], ARGV[3])
