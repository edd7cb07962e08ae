;;; open_coded.el --- one line for each operation and its operands  -*- lexical-binding: t -*-

(defconst numbers
  (list 0 1 -1 2 -3 7 61 64 -64 255 most-positive-fixnum most-negative-fixnum
        (1+ most-positive-fixnum) (1- most-negative-fixnum) (1+ (expt 2 53))
        0.0 -0.0 1.0 -1.5 2.5 9007199254740992.0 2305843009213693952.0 1e308 1.0e+INF -1.0e+INF 0.0e+NaN))

;; Each makes its object anew, since some operations change it.
(defconst makers
  (append (mapcar (lambda (number) (lambda () number)) numbers)
          (list (lambda () nil) (lambda () t) (lambda () :key) (lambda () (position-symbol 'a 1))
                (lambda () (list 1 2 3)) (lambda () (cons 1 2)) (lambda () (copy-sequence "abc"))
                (lambda () (copy-sequence "aé☃")) (lambda () (unibyte-string 255 0)) (lambda () "")
                (lambda () (vector 1 2.0 'c)) (lambda () []) (lambda () (record 'kind 1))
                (lambda () (make-bool-vector 3 t)) (lambda () (make-hash-table)) (lambda () (symbol-function 'car))
                (lambda () (make-marker)) (lambda () (make-interpreted-closure nil '(1) '(t))))))

(defun show (name function operands)
  (prin1 (list name (condition-case error (apply function operands) (error error)) operands))
  (terpri))

;; The function of FORM, after enough calls to be compiled.
(defun warm (parameters form)
  (let ((function (eval `(lambda ,parameters ,form) t)))
    (dotimes (_ 6) (ignore-errors (apply function (mapcar (lambda (_) 1) parameters))))
    function))

(defun check (name count)
  (let ((print-circle t) (print-escape-newlines t))
    (dolist (first makers)
      (cond
       ((= count 1) (show name (warm '(a) (list name 'a)) (list (funcall first))))
       ((= count 2)
        (let ((function (warm '(a b) (list name 'a 'b))))
          (dolist (second makers) (show name function (list (funcall first) (funcall second))))))
       (t (let ((function (warm '(a b c) (list name 'a 'b 'c))))
            (dolist (index '(-1 0 1 2 3 1.0 nil))
              (dolist (third makers) (show name function (list (funcall first) index (funcall third)))))))))
    (when (= count 2)
      (dolist (constant numbers)
        (dolist (form (list (list name 'a constant) (list name constant 'a)))
          (let ((function (warm '(a) form)))
            (dolist (maker makers) (show form function (list (funcall maker))))))))))

