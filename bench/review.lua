-- wrk script: posts the file named after the URL, and ends with the results as one line of JSON.

function init(args)
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  wrk.body = assert(io.open(args[1])):read("*a")
end

function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do
    errors = errors + count
  end
  local result = '{"requests": %d, "seconds": %f, "p99_ms": %f, "errors": %d}'
  print(result:format(summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3, errors))
end
