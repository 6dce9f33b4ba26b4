;;;; (write-perf-map) writes /tmp/perf-PID.map for the running SBCL or Clozure CL.
;;;; Call it after the code of interest is compiled, and again after compiling more.
;;;; `locus record` needs no map. This is for recordings by perf, of code that is in no saved image.

#+sbcl
(defun map-code (report)
  (flet ((each-function (code type size)
           ;; A call by name passes through a jump in the name's definition cell.
           (when (= type sb-vm:fdefn-widetag)
             (funcall report
                      (logandc2 (sb-kernel:get-lisp-obj-address code) sb-vm:lowtag-mask)
                      size
                      (list :call (sb-kernel:fdefn-name code))))
           (when (= type sb-vm:code-header-widetag)
             (dotimes (i (sb-kernel:code-n-entries code))
               (let ((function (sb-kernel:%code-entry-point code i)))
                 (funcall report
                          (sb-sys:sap-int (sb-vm:simple-fun-entry-sap function))
                          (sb-kernel:%simple-fun-text-len function i)
                          (sb-kernel:%simple-fun-name function)))))))
    (sb-vm:map-allocated-objects #'each-function :all))
  ;; Assembly routines, such as generic arithmetic, are not functions.
  (let ((code sb-fasl:*assembler-routines*))
    (maphash (lambda (name range)
               (funcall report
                        (+ (sb-sys:sap-int (sb-kernel:code-instructions code)) (first range))
                        (1+ (- (second range) (first range)))
                        name))
             (sb-kernel:%code-debug-info code))))

#+ccl
(defun map-code (report)
  (let ((functions '()))
    (ccl::%map-lfuns (lambda (function) (push function functions)))
    (ccl::without-gcing
      (dolist (function functions)
        (funcall report
                 (ccl::%address-of function)
                 (* 8 (ccl::%function-code-words function))
                 (or (ccl:function-name function) 'lambda))))))

(defun write-perf-map ()
  (let ((pid #+sbcl (sb-unix:unix-getpid) #+ccl (ccl::getpid))
        (*print-pretty* nil)
        (*package* (find-package :keyword)))
    (with-open-file (out (format nil "/tmp/perf-~d.map" pid)
                         :direction :output :if-exists :supersede :external-format :utf-8)
      (map-code (lambda (start size name)
                  (format out "~x ~x ~a~%" start size
                          (substitute #\Space #\Newline (prin1-to-string name))))))))
