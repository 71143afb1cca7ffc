-- Sends the whole HTTP requests in the files given, in rotation, and prints one line of JSON.
-- Arguments: the number of connections, then the files.
local ffi = require("ffi")
ffi.cdef("typedef struct { long seconds, nanoseconds; } moment; int clock_gettime(int, moment *);")
local moment = ffi.new("moment")
local MONOTONIC = 1

local function now()
   ffi.C.clock_gettime(MONOTONIC, moment)
   return tonumber(moment.seconds) + tonumber(moment.nanoseconds) / 1e9
end

local requests, sent, connections, started, settled, worker = {}, 0
good, bad, rate = 0, 0, 0

function setup(thread)
   worker = thread
end

function init(paths)
   connections = tonumber(table.remove(paths, 1))
   for index, path in ipairs(paths) do
      local file = assert(io.open(path, "rb"))
      requests[index] = file:read("*a")
      file:close() -- wrk has room for only a few descriptors besides its connections.
   end
end

function request()
   sent = sent + 1
   -- wrk asks for the first request only to check it.
   if sent == 2 then started = now() end
   return requests[sent % #requests + 1]
end

-- The rate runs from the end of the first round of replies to the last reply. Half-done requests are then in flight at
-- both ends, so a slow server is not charged for those that the end of the run cuts short.
function response(status)
   if status < 200 or status > 299 then
      bad = bad + 1
      return
   end
   good = good + 1
   if good == connections then settled = now() end
   rate = good >= 2 * connections and (good - connections) / (now() - settled) or good / (now() - started)
end

function done(summary, latency)
   local errors = summary.errors
   io.write(string.format(
      '{"answered": %d, "failed": %d, "rate": %f, "p50_ms": %f, "p99_ms": %f}\n',
      worker:get("good"), worker:get("bad") + errors.connect + errors.read + errors.write + errors.timeout,
      worker:get("rate"), latency:percentile(50) / 1000, latency:percentile(99) / 1000))
end
