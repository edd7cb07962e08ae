;;; nesting-limit.el --- the depth at which recursion from source stops, cold and hot -*- lexical-binding: t -*-

(defvar count 0)
(defvar special nil)

(defun counts (function &rest arguments)
  "List each distinct number of calls that FUNCTION makes before the limit stops it, over many tries."
  (let (seen)
    (dotimes (_ 40)
      (setq count 0)
      ;; The limit is set from here, so that the frames of the loader do not matter.
      (let* ((limit (let ((max-lisp-eval-depth 100)) (room-left)))
             (max-lisp-eval-depth (+ 500 (- 100 limit)))
             (result (condition-case error (apply function arguments)
                       (excessive-lisp-nesting (list count (- (cadr error) max-lisp-eval-depth))))))
        (unless (member result seen) (push result seen))))
    seen))

(defun room-left ()
  (let ((levels 0))
    (condition-case nil
        (while t (eval (let ((form nil)) (dotimes (_ levels) (setq form (list 'progn form))) form)) (setq levels (1+ levels)))
      (excessive-lisp-nesting levels))))

(defun plain () (setq count (1+ count)) (plain))
(defun nested () (let ((x 1)) (if x (progn (setq count (1+ count)) (nested)))))
(defun argument (n) (setq count (1+ count)) (+ 1 (car (list (argument (1+ n))))))
(defun deep-leaf () (setq count (1+ (1+ (1- (1+ (1- (1+ (1- (1+ (1- count)))))))))) (deep-leaf))
(defun funcalled () (setq count (1+ count)) (funcall (car '(funcalled))))
(defun applied (&rest rest) (setq count (1+ count)) (apply #'applied rest))
(defun funcall-of-apply () (setq count (1+ count)) (funcall (car '(apply)) (car '(funcall-of-apply)) nil))
(defun apply-of-funcall () (setq count (1+ count)) (apply (car '(funcall)) (car '(apply-of-funcall)) nil))
(defun optional (a &optional b &rest c) (setq count (+ count a (or b 0) (length c))) (if b (optional 1) (optional 1 2 3 4)))
(defun mapped () (setq count (1+ count)) (mapcar (lambda (_) (mapped)) '(1)))
(defun sorted () (setq count (1+ count)) (sort (list 1 2) (lambda (_ _) (sorted))))
(defun evaluated () (setq count (1+ count)) (progn (eval '(evaluated) t)))
(defun looping () (let ((i 0)) (while (< i 30) (setq i (1+ i)) (when (= i 30) (setq count (1+ count)) (looping)))))
(defun guarded ()
  (let ((special count))
    (catch 'out (unwind-protect (condition-case nil (progn (setq count (1+ count)) (guarded)) (arith-error nil)) nil))))
(defun thrower (n) (if (> n 0) (progn (list (thrower (1- n)))) (throw 'out nil)))
(defun after-throws () (catch 'out (list (thrower 3))) (setq count (1+ count)) (after-throws))
(defun ping () (setq count (1+ count)) (and t (pong)))
(defun pong () (cond (nil) (t (or nil (ping)))))
(defun far ()
  (setq count (1+ count))
  (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn
  (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn (progn
    (far))))))))))))))))))))))))))))))))))))))

(dolist (call '((plain) (nested) (argument 0) (deep-leaf) (funcalled) (applied 1 2) (optional 1) (mapped) (sorted) (evaluated)
                (looping) (guarded) (after-throws) (ping) (far) (funcall-of-apply) (apply-of-funcall)))
  (princ (format "%s: %S\n" (car call) (apply #'counts call))))
