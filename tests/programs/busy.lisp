(defun fib (n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))

(write-perf-map)
(loop with end = (+ (get-internal-run-time) (floor internal-time-units-per-second 2))
      while (< (get-internal-run-time) end)
      do (fib 27)
      count (sort (loop repeat 5000 collect (random 1000)) #'<))
