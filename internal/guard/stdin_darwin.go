package guard

// bytesWaiting is FIONREAD in <sys/filio.h>, which x/sys does not name.
const bytesWaiting = 0x4004667f
