;;; -*- lexical-binding: t -*-
;; The logs of Emacs's profilers, with code that was hot before they started.
(require 'subr-x)
(defun inner (n) (let ((sum 1)) (dotimes (i n) (setq sum (% (+ (* sum 31) i) 1000003))) sum))
(defun allocator (n) (make-list n 0))
(defvar kept nil)
(defun outer () (dotimes (_ 200) (inner 300) (setq kept (allocator 20))))
(mapc #'byte-compile '(inner allocator outer))
(dotimes (_ 30) (outer))

(defun weight (log &rest calls)
  "The count in LOG of the stacks that have CALLS, innermost first."
  (let ((sum 0))
    (maphash (lambda (stack count)
               (when (equal (seq-filter (lambda (call) (memq call calls)) stack) calls) (setq sum (+ sum count))))
             log)
    sum))

(defun processor-time () (float-time (get-internal-run-time)))
(defvar start (processor-time))
(print (list (profiler-cpu-stop) (profiler-memory-stop) profiler-max-stack-depth profiler-log-size))
(let ((profiler-max-stack-depth 7))
  (print (list (profiler-cpu-start 1000000) (profiler-memory-start) (profiler-cpu-running-p) (profiler-memory-running-p))))
(print (list (condition-case e (profiler-memory-start) (error e)) (condition-case e (profiler-cpu-start 1) (error e))))
;; A stall of the machine is charged to one sample. So the work is counted in short turns, and no share of the time is asked for.
(dotimes (_ 30)
  (let ((end (+ (processor-time) 0.01)))
    (while (progn (outer) (< (processor-time) end)))))
(print (list (profiler-cpu-stop) (profiler-memory-stop) (profiler-cpu-running-p) (profiler-memory-running-p)))
(let ((time (profiler-cpu-log)) (memory (profiler-memory-log)))
  (print (list (< 100 (weight time) (* 2000 (- (processor-time) start))) (> (weight time 'inner 'outer) 20) (weight time 'outer 'inner)))
  (print (> (* 2 (weight memory 'allocator 'outer)) (weight memory)))
  (print (apply #'max (mapcar #'length (hash-table-keys time)))))

;; What finds no room is still counted.
(let ((profiler-log-size 1)) (profiler-memory-start))
(dotimes (_ 5) (allocator 20000) (make-vector 20000 0))
(profiler-memory-stop)
(print (> (gethash [Discarded\ Samples nil] (profiler-memory-log)) 0))
