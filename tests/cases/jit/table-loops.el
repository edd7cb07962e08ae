;;; table-loops.el --- `maphash' while its table changes  -*- lexical-binding: t -*-

(defun table-of (count &rest options)
  (let ((table (apply #'make-hash-table options)))
    (dotimes (key count table) (puthash key (* key key) table))))

(defun weigh (table change)
  "Add up TABLE in order, and call CHANGE with each key."
  (let ((sum 0))
    (cons (maphash (lambda (key value)
                     (setq sum (% (+ (* sum 31) key (truncate value)) 1000003))
                     (funcall change table key))
                   table)
          sum)))

(dolist (change (list #'ignore
                      (lambda (table key) (remhash key table))
                      (lambda (table key) (when (= (% key 3) 0) (remhash (1+ key) table)))
                      (lambda (table key) (puthash key 0.5 table))
                      (lambda (table key) (when (< key 90) (puthash (+ key 30) key table)))
                      (lambda (table key) (when (= key 17) (clrhash table)))
                      (lambda (_ key) (when (= key 25) (throw 'out (list key))))))
  (let (results)
    (dotimes (round 300)
      (let ((table (table-of (% round 31) :weakness (and (> round 280) 'value))))
        (when (> round 200) (remhash (% round 7) table))
        (push (list (catch 'out (weigh table change)) (weigh table #'ignore)) results)))
    (print (list (apply #'+ (mapcar (lambda (result) (+ (or (cdar result) 0) (cdr (cadr result)))) results)) (car results)))))

(print (condition-case error (weigh '(1) #'ignore) (error error)))
(print (let (names)
         (weigh (table-of 1) (lambda (_ _) (mapbacktrace (lambda (_ function _ _) (push function names)))))
         (and (memq 'maphash names) t)))
