;;; MAIN takes "SCENE..." and SECONDS from the command line. outer_N calls only inner_N.
(defvar *seconds* 0.4)

(defmacro burning (&body body)
  `(loop with end = (+ (get-internal-run-time) (* *seconds* internal-time-units-per-second))
         while (< (get-internal-run-time) end)
         do (dotimes (i 20) ,@body)))

;; These are so short that most samples fall in a call, an entry or a return.
(defun inner_0 (x) (logxor x 5))
(defun inner_1 (a b c d e) (values (+ a b c d e) a))
(defgeneric inner_2 (x))
(defmethod inner_2 ((x integer)) (list x x))
(defun outer_0 () (dotimes (i 2000) (inner_0 i)))
(defun outer_1 () (dotimes (i 2000) (inner_1 i 2 3 4 5)))
(defun outer_2 () (dotimes (i 2000) (inner_2 i)))
(defun calls () (burning (outer_0) (outer_1) (outer_2)))

(defpackage :größe (:use :cl))
(defun größe::local ()
  (labels ((fib (n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2))))))
    (burning (fib 16))))
(defun local () (größe::local) nil)

(sb-alien:define-alien-callable compare sb-alien:int ((a (* sb-alien:int)) (b (* sb-alien:int)))
  (inner_0 (- (sb-alien:deref a) (sb-alien:deref b))))
(defun through-c ()
  (let ((numbers (sb-alien:make-alien sb-alien:int 200)))
    (burning
      (dotimes (i 200) (setf (sb-alien:deref numbers i) (random 1000)))
      (sb-alien:alien-funcall
       (sb-alien:extern-alien "qsort" (function sb-alien:void (* sb-alien:int) sb-alien:long
                                                sb-alien:long sb-sys:system-area-pointer))
       numbers 200 4 (sb-alien:alien-sap (sb-alien:alien-callable-function 'compare))))))

;; The collector moves what is compiled into the dynamic space. Each round's code is new.
(defun moving ()
  (dotimes (round 4)
    (let* ((sb-c::*compile-to-memory-space* :dynamic)
           (inner (intern (format nil "INNER_~d" (+ 3 round))))
           (outer (intern (format nil "OUTER_~d" (+ 3 round))))
           (*seconds* (/ *seconds* 8)))
      (eval `(defun ,inner (x) (dotimes (i 20000 x) (setf x (logand (* x 31) #xffff)))))
      (eval `(defun ,outer () (1+ (,inner 1))))
      (flet ((address () (sb-kernel:get-lisp-obj-address (fdefinition inner))))
        (let ((before (ash (address) -4)))
          (burning (funcall outer))
          (sb-sys:scrub-control-stack)
          (sb-ext:gc :gen 1)
          (when (/= before (ash (address) -4)) (write-line "moved"))
          (burning (funcall outer)))))))

(defun threaded () (sb-thread:join-thread (sb-thread:make-thread #'calls) :default nil))

(defun main (&optional (arguments (last sb-ext:*posix-argv* 2)))
  (setf *seconds* (read-from-string (second arguments)))
  (write-line "ready")
  (finish-output)
  (dolist (scene (read-from-string (format nil "(~a)" (first arguments))))
    (funcall scene))
  (sb-ext:exit))
